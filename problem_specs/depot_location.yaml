title: Depot location
difficulty: medium
tags: [location]
description: |
  A retailer decides which depots to open and which depot serves each shop. Every shop gets its whole demand, which is
  positive, from exactly one depot, and that depot must be open. An open depot has a fixed cost, and the total demand
  that it serves must lie between its minimum throughput and its capacity. A closed depot serves nothing and has no
  minimum. Delivery is charged for each pallet, at a rate that depends on the depot and the shop. Minimise the fixed
  costs plus the delivery costs.
sets:
  D: candidate depots
  S: shops
parameters:
  fixed_cost[D]: cost of opening the depot
  capacity[D]: most pallets that the depot can handle
  min_throughput[D]: fewest pallets that the depot must handle if it is open
  demand[S]: pallets that the shop needs
  rate[D,S]: cost of delivering one pallet from the depot to the shop
variables:
  opened[D]: {domain: binary, about: the depot is open}
  serve[D,S]: {domain: binary, about: the depot serves the shop}
minimize: >
  sum(fixed_cost[d] * opened[d] for d in D) + sum(rate[d,s] * demand[s] * serve[d,s] for d in D for s in S)
constraints:
  single_source: sum(serve[d,s] for d in D) == 1 for s in S
  capacity: sum(demand[s] * serve[d,s] for s in S) <= capacity[d] * opened[d] for d in D
  min_throughput: sum(demand[s] * serve[d,s] for s in S) >= min_throughput[d] * opened[d] for d in D
instances:
  - optimum: 1008
    data:
      D: 3
      S: 4
      fixed_cost: [280, 350, 210]
      capacity: [60, 95, 90]
      min_throughput: [31, 52, 42]
      demand: [31, 29, 15, 34]
      rate: [[12, 8, 4, 10], [7, 4, 2, 5], [4, 10, 12, 3]]
  - optimum: 1413
    data:
      D: 4
      S: 5
      fixed_cost: [360, 310, 320, 170]
      capacity: [75, 95, 85, 65]
      min_throughput: [47, 31, 49, 37]
      demand: [27, 36, 42, 24, 25]
      rate: [[5, 4, 2, 3, 10], [9, 5, 7, 6, 14], [9, 12, 5, 3, 8], [6, 7, 4, 11, 3]]
  - optimum: 1253
    data:
      D: 3
      S: 6
      fixed_cost: [340, 230, 370]
      capacity: [85, 70, 105]
      min_throughput: [46, 47, 42]
      demand: [20, 23, 27, 24, 16, 26]
      rate: [[4, 9, 6, 2, 14, 13], [13, 12, 11, 14, 7, 9], [9, 7, 4, 11, 3, 2]]
