title: Lot sizing with setups
difficulty: medium
description: |
  A workshop plans the production of one product over consecutive periods. It starts with a known initial stock. Each
  period's demand must be met in that period, from stock or from that period's production; backlogging is not allowed.
  Production can be any non-negative amount, fractions included, up to the period's capacity. Each unit made has a
  cost, and a setup cost is paid in every period in which anything is made. Every unit in stock at the end of a period,
  the last one included, is charged that period's holding cost. Storage is unlimited, and any amount may be left at the
  end of the last period. Minimize the total of production, setup and holding costs.
sets:
  T: periods, in order
parameters:
  demand[T]: units demanded in the period
  capacity[T]: most units that can be made in the period
  unit_cost[T]: cost of making one unit in the period
  setup_cost[T]: cost paid if anything is made in the period
  holding_cost[T]: cost of each unit in stock at the end of the period
  initial_stock: units in stock before the first period
variables:
  make[T]: {domain: continuous, about: units produced in the period}
  stock[T]: {domain: continuous, about: units in stock at the end of the period}
  setup[T]: {domain: binary, about: production is set up in the period, auxiliary: true}
minimize: sum(unit_cost[t] * make[t] + setup_cost[t] * setup[t] + holding_cost[t] * stock[t] for t in T)
constraints:
  balance:
    - stock[1] == initial_stock + make[1] - demand[1]
    - stock[t] == stock[t-1] + make[t] - demand[t] for t in T if t > 1
  capacity: make[t] <= capacity[t] * setup[t] for t in T
  nonnegative: ["make[t] >= 0 for t in T", "stock[t] >= 0 for t in T"]
instances:
  - data:
      T: 4
      demand: [40, 60, 30, 70]
      capacity: [100, 90, 110, 80]
      unit_cost: [5, 6, 5, 7]
      setup_cost: [200, 180, 220, 150]
      holding_cost: [1, 1, 2, 2]
      initial_stock: 15
  - data:
      T: 3
      demand: [25, 45, 35]
      capacity: [50, 40, 60]
      unit_cost: [3, 4, 6]
      setup_cost: [90, 70, 110]
      holding_cost: [2, 1, 3]
      initial_stock: 30
  - data:
      T: 6
      demand: [20, 35, 15, 50, 25, 40]
      capacity: [60, 55, 70, 45, 65, 50]
      unit_cost: [4, 5, 3, 6, 4, 5]
      setup_cost: [120, 100, 140, 90, 130, 80]
      holding_cost: [1, 2, 1, 1.5, 2, 1]
      initial_stock: 8
