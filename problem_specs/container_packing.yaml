title: Container packing
difficulty: medium
tags: [packing]
description: |
  A shipper decides which containers to hire and which container each crate goes into. Every crate goes, whole, into
  exactly one container, which must be hired. A container is hired at most once, and a hired one is paid for even if
  it stays empty, which is allowed. The containers differ in price and in the weight that they can carry. Some crates
  are hazardous: each container has its own limit on the number of those, and every hazardous crate must be packed in
  a protective casing, whose weight adds to the container's load. Every crate weighs something. Minimise the total
  price of the containers hired.
sets:
  I: crates
  B: containers
parameters:
  weight[I]: weight of the crate, without any casing
  hazardous[I]: 1 if the crate is hazardous, 0 if not
  payload[B]: greatest total weight that the container can carry
  hazard_limit[B]: greatest number of hazardous crates allowed in the container
  price[B]: cost of hiring the container
  casing: extra weight of the protective casing of one hazardous crate
variables:
  x[I,B]: {domain: binary, about: the crate is packed in the container}
  hire[B]: {domain: binary, about: the container is hired}
minimize: sum(price[b] * hire[b] for b in B)
constraints:
  packed_once: sum(x[i,b] for b in B) == 1 for i in I
  payload: sum((weight[i] + casing * hazardous[i]) * x[i,b] for i in I) <= payload[b] * hire[b] for b in B
  hazard_limit: sum(hazardous[i] * x[i,b] for i in I) <= hazard_limit[b] for b in B
instances:
  - optimum: 570
    data:
      I: 5
      B: 3
      weight: [12, 30, 14, 11, 16]
      hazardous: [1, 1, 0, 1, 0]
      payload: [44, 50, 72]
      hazard_limit: [2, 1, 1]
      price: [270, 140, 300]
      casing: 7
  - optimum: 290
    data:
      I: 6
      B: 4
      weight: [24, 10, 20, 17, 18, 9]
      hazardous: [0, 0, 1, 1, 1, 0]
      payload: [43, 79, 40, 71]
      hazard_limit: [2, 2, 1, 3]
      price: [180, 110, 300, 250]
      casing: 7
  - optimum: 460
    data:
      I: 5
      B: 4
      weight: [9, 24, 27, 10, 8]
      hazardous: [0, 1, 0, 1, 1]
      payload: [77, 78, 74, 44]
      hazard_limit: [1, 1, 2, 1]
      price: [240, 270, 300, 160]
      casing: 5
