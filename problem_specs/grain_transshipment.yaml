title: Grain transshipment
difficulty: medium
tags: [network]
description: |
  A co-operative sends wet grain from farms to dryers, and dried grain from dryers to mills. It decides the tonnes on
  every farm-to-dryer route and every dryer-to-mill route, in any non-negative amounts, fractions included. No grain
  goes straight from a farm to a mill, or between dryers. A farm can send at most its crop. Drying removes weight:
  each tonne that enters a dryer becomes a known fraction of a tonne, and all of that must leave for the mills, as a
  dryer stores nothing. A dryer's capacity limits the wet tonnes that enter it. Each mill must receive exactly its
  demand. Minimise the total haulage cost.
sets:
  F: farms
  D: dryers
  M: mills
parameters:
  crop[F]: tonnes of wet grain available at the farm
  capacity[D]: most tonnes of wet grain that the dryer can take in
  retained[D]: tonnes of dried grain that come out of the dryer for each wet tonne that goes in
  demand[M]: tonnes of dried grain that the mill must receive
  wet_cost[F,D]: cost of hauling one tonne from the farm to the dryer
  dry_cost[D,M]: cost of hauling one tonne from the dryer to the mill
variables:
  wet[F,D]: {domain: continuous, about: tonnes of wet grain sent from the farm to the dryer}
  dry[D,M]: {domain: continuous, about: tonnes of dried grain sent from the dryer to the mill}
minimize: >
  sum(wet_cost[f,d] * wet[f,d] for f in F for d in D) + sum(dry_cost[d,m] * dry[d,m] for d in D for m in M)
constraints:
  crop: sum(wet[f,d] for d in D) <= crop[f] for f in F
  capacity: sum(wet[f,d] for f in F) <= capacity[d] for d in D
  balance: retained[d] * sum(wet[f,d] for f in F) == sum(dry[d,m] for m in M) for d in D
  demand: sum(dry[d,m] for d in D) == demand[m] for m in M
  nonnegative: ["wet[f,d] >= 0 for f in F for d in D", "dry[d,m] >= 0 for d in D for m in M"]
instances:
  - optimum: 3412.3596
    data:
      F: 3
      D: 2
      M: 4
      crop: [65, 80, 100]
      capacity: [143, 94]
      retained: [0.89, 0.91]
      demand: [47, 44, 26, 38]
      wet_cost: [[12, 6], [8, 10], [6, 3]]
      dry_cost: [[12, 20, 19, 21], [17, 18, 14, 21]]
  - optimum: 1211.9149
    data:
      F: 2
      D: 4
      M: 3
      crop: [65, 70]
      capacity: [60, 45, 57, 53]
      retained: [0.92, 0.86, 0.82, 0.9]
      demand: [28, 26, 27]
      wet_cost: [[12, 6, 15, 11], [6, 10, 3, 4]]
      dry_cost: [[20, 8, 14], [8, 21, 14], [11, 7, 15], [14, 21, 18]]
  - optimum: 1172.4217
    data:
      F: 4
      D: 3
      M: 2
      crop: [30, 30, 20, 20]
      capacity: [31, 50, 51]
      retained: [0.77, 0.84, 0.83]
      demand: [30, 34]
      wet_cost: [[9, 15, 12], [4, 7, 14], [5, 4, 11], [4, 6, 15]]
      dry_cost: [[19, 21], [13, 7], [14, 8]]
