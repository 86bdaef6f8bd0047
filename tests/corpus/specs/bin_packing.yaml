title: Bin packing
difficulty: medium
description: |
  A shipper has a number of identical, numbered bins and decides which of them to use and which bin each item goes
  in. Every item goes, whole, into exactly one bin, and only into a bin that is in use. The sizes of the items in a bin
  may not add up to more than the bin capacity. All sizes are positive. Any of the bins may be chosen, in no particular
  order, and a bin in use counts even if it stays empty. Use as few bins as possible.
sets:
  I: items
  B: available bins
parameters:
  size[I]: size of the item
  capacity: largest total size that one bin can hold
variables:
  put[I,B]: {domain: binary, about: the item is placed in the bin}
  used[B]: {domain: binary, about: the bin is used}
minimize: sum(used[b] for b in B)
constraints:
  assignment: sum(put[i,b] for b in B) == 1 for i in I
  capacity: sum(size[i] * put[i,b] for i in I) <= capacity * used[b] for b in B
instances:
  - data: {I: 5, B: 4, size: [4, 8, 5, 3, 6], capacity: 10}
  - data: {I: 4, B: 3, size: [7, 5, 9, 6], capacity: 15}
  - data: {I: 6, B: 4, size: [12, 11, 13, 4, 7, 9], capacity: 20}
