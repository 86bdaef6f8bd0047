title: Perishable lot sizing
difficulty: medium
tags: [planning]
description: |
  A dairy decides how many litres of starter culture to make in each week, and so how many it has in stock at the end
  of each week. Amounts may be fractional and are never negative. Each week's demand must be met in that week, from
  that week's production or from stock. Culture decays: of the stock at the end of a week, only a known fraction
  survives to be used in the next. The opening stock is what is usable in week 1, with no further decay, and any amount
  may be left after the last week. In each week the dairy either makes nothing, or pays that week's setup cost and
  makes between the minimum batch and the capacity. It pays a holding cost on the stock at the end of every week,
  the last included, measured before it decays. Minimise the setup and holding costs.
sets:
  T: weeks, numbered from 1
parameters:
  demand[T]: litres needed in the week
  setup_cost[T]: cost of producing at all in the week
  capacity: most litres that can be made in one week
  min_batch: fewest litres that can be made in a week with production
  holding_cost: cost of each litre in stock at the end of a week
  survival_rate: fraction of a week's closing stock that is still usable in the next week
  opening_stock: litres usable at the start of week 1
variables:
  make[T]: {domain: continuous, about: litres produced in the week}
  stock[T]: {domain: continuous, about: litres in stock at the end of the week}
  setup[T]: {domain: binary, about: there is production in the week, auxiliary: true}
minimize: sum(setup_cost[t] * setup[t] + holding_cost * stock[t] for t in T)
constraints:
  balance:
    - stock[1] == opening_stock + make[1] - demand[1]
    - stock[t] == survival_rate * stock[t-1] + make[t] - demand[t] for t in T if t > 1
  capacity: make[t] <= capacity * setup[t] for t in T
  min_batch: make[t] >= min_batch * setup[t] for t in T
  nonnegative: ["make[t] >= 0 for t in T", "stock[t] >= 0 for t in T"]
instances:
  - optimum: 735.774
    data:
      T: 4
      demand: [41, 37, 30, 34]
      setup_cost: [190, 240, 210, 90]
      capacity: 90
      min_batch: 75
      holding_cost: 2
      survival_rate: 0.9
      opening_stock: 29
  - optimum: 858.4375
    data:
      T: 5
      demand: [41, 53, 54, 67, 37]
      setup_cost: [100, 150, 210, 180, 130]
      capacity: 105
      min_batch: 60
      holding_cost: 3
      survival_rate: 0.8
      opening_stock: 26
  - optimum: 790.4889
    data:
      T: 6
      demand: [31, 68, 55, 66, 48, 49]
      setup_cost: [250, 120, 90, 230, 80, 160]
      capacity: 95
      min_batch: 60
      holding_cost: 1
      survival_rate: 0.9
      opening_stock: 29
