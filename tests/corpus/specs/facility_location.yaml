title: Capacitated facility location
difficulty: medium
description: |
  A distributor decides which of several candidate warehouses to open and how many units to send from each warehouse
  to each customer. Opening a warehouse costs a fixed amount, whether or not it then ships anything. An open warehouse
  can ship up to its capacity in total; a closed one ships nothing. Every customer must receive exactly its demand,
  which may be split among warehouses in any non-negative, possibly fractional, amounts. Shipping is charged per unit.
  Minimize the fixed costs plus the shipping costs.
sets:
  W: candidate warehouses
  C: customers
parameters:
  fixed_cost[W]: cost of opening the warehouse
  capacity[W]: most units that the warehouse can ship if open
  demand[C]: units that the customer must receive
  ship_cost[W,C]: cost of sending one unit from the warehouse to the customer
variables:
  opened[W]: {domain: binary, about: the warehouse is opened}
  ship[W,C]: {domain: continuous, about: units sent from the warehouse to the customer}
minimize: sum(fixed_cost[w] * opened[w] for w in W) + sum(ship_cost[w,c] * ship[w,c] for w in W for c in C)
constraints:
  demand: sum(ship[w,c] for w in W) == demand[c] for c in C
  capacity: sum(ship[w,c] for c in C) <= capacity[w] * opened[w] for w in W
  nonnegative: ship[w,c] >= 0 for w in W for c in C
instances:
  - data:
      W: 3
      C: 4
      fixed_cost: [1000, 1400, 800]
      capacity: [100, 140, 80]
      demand: [40, 55, 35, 45]
      ship_cost: [[4, 6, 9, 7], [6, 4, 5, 8], [9, 7, 4, 3]]
  - data:
      W: 2
      C: 3
      fixed_cost: [300, 420]
      capacity: [50, 75]
      demand: [20, 32, 18]
      ship_cost: [[2, 5, 7], [8, 3, 4]]
  - data:
      W: 4
      C: 3
      fixed_cost: [250, 180, 400, 220]
      capacity: [45, 30, 90, 40]
      demand: [38, 27, 44]
      ship_cost: [[3, 8, 6], [7, 2, 9], [6, 6, 5], [10, 5, 2]]
