title: Van routing with returns
difficulty: hard
tags: [routing]
description: |
  A brewery, which is place 1, serves pubs, which are all the other places, with identical vans. It decides, for each
  ordered pair of different places, whether a van drives straight from the first to the second; which van does so is
  not part of the decision. Every pub is visited exactly once. Each van that is used makes one trip, which starts and
  ends at the brewery and may serve a single pub. Vans may stay unused. A van leaves with all the full kegs for the pubs
  on its trip. At each pub it unloads that pub's full kegs, always at least one, and then picks up its empty kegs,
  which it carries back to the brewery. On every leg, the full and the empty kegs on board together may not exceed
  the van's capacity. A leg's cost may differ between its two directions. Minimise the total cost of the legs driven.
sets:
  N: places, numbered from 1, which is the brewery; the others are pubs
parameters:
  cost[N,N]: cost of driving from the first place to the second
  delivery[N]: full kegs to be unloaded at the place; 0 for the brewery
  pickup[N]: empty kegs to be collected at the place; 0 for the brewery
  capacity: most kegs that a van can carry at once
  vans: greatest number of vans that can be used
variables:
  x[N,N]: {domain: binary, about: a van drives straight from the first place to the second}
  full[N,N]: {domain: continuous, about: full kegs on board along the leg, auxiliary: true}
  empty[N,N]: {domain: continuous, about: empty kegs on board along the leg, auxiliary: true}
minimize: sum(cost[i,j] * x[i,j] for i in N for j in N if i != j)
constraints:
  leave_once: sum(x[i,j] for j in N if j != i) == 1 for i in N if i > 1
  enter_once: sum(x[i,j] for i in N if i != j) == 1 for j in N if j > 1
  fleet: sum(x[1,j] for j in N if j > 1) <= vans
  deliveries: >
    sum(full[j,i] for j in N if j != i) - sum(full[i,j] for j in N if j != i) == delivery[i] for i in N if i > 1
  pickups: >
    sum(empty[i,j] for j in N if j != i) - sum(empty[j,i] for j in N if j != i) == pickup[i] for i in N if i > 1
  capacity: full[i,j] + empty[i,j] <= capacity * x[i,j] for i in N for j in N if i != j
  nonnegative:
    - full[i,j] >= 0 for i in N for j in N if i != j
    - empty[i,j] >= 0 for i in N for j in N if i != j
instances:
  - optimum: 166
    data:
      N: 5
      cost: [[0, 20, 35, 17, 30], [27, 0, 10, 13, 36], [25, 22, 0, 23, 26], [23, 41, 20, 0, 30], [20, 40, 43, 16, 0]]
      delivery: [0, 5, 11, 12, 6]
      pickup: [0, 8, 2, 10, 11]
      capacity: 19
      vans: 2
  - optimum: 84
    data:
      N: 4
      cost: [[0, 14, 18, 17], [39, 0, 25, 38], [12, 27, 0, 10], [16, 28, 26, 0]]
      delivery: [0, 2, 11, 7]
      pickup: [0, 5, 6, 2]
      capacity: 16
      vans: 2
  - optimum: 121
    data:
      N: 6
      cost:
        - [0, 34, 11, 36, 31, 19]
        - [19, 0, 29, 18, 41, 30]
        - [18, 38, 0, 22, 11, 32]
        - [26, 17, 30, 0, 37, 44]
        - [17, 27, 32, 14, 0, 24]
        - [9, 39, 30, 45, 16, 0]
      delivery: [0, 5, 8, 2, 10, 6]
      pickup: [0, 3, 1, 13, 8, 7]
      capacity: 24
      vans: 3
