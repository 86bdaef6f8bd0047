title: Portfolio rebalancing
difficulty: medium
tags: [finance]
description: |
  A fund already holds some money in each asset, and decides how much money to hold in each after rebalancing. A new
  holding may be fractional, cannot be negative, and may not exceed the asset's cap. No money is added or withdrawn, so
  the new holdings add up to exactly the same total as the current ones. In each stress scenario every asset loses a
  known fraction of its new holding, and the total loss may not exceed the loss limit. Every unit of money by which a
  holding rises or falls incurs a fee, at the asset's own rate. The fees are billed separately and do not come out of
  the holdings. Maximise the expected return on the new holdings less the fees.
sets:
  A: assets
  S: stress scenarios
parameters:
  current[A]: money held in the asset before rebalancing
  cap[A]: most money that may be held in the asset afterwards
  expected_return[A]: expected return on each unit of money held in the asset
  fee[A]: charge for each unit of money by which the holding changes, up or down
  loss[S,A]: fraction of the holding in the asset that is lost in the scenario
  loss_limit: most money that may be lost in any one scenario
variables:
  hold[A]: {domain: continuous, about: new holding of money in the asset after rebalancing}
  buy[A]: {domain: continuous, about: amount of the asset bought, auxiliary: true}
  sell[A]: {domain: continuous, about: amount of the asset sold, auxiliary: true}
maximize: sum(expected_return[a] * hold[a] - fee[a] * (buy[a] + sell[a]) for a in A)
constraints:
  trades: hold[a] == current[a] + buy[a] - sell[a] for a in A
  same_total: sum(hold[a] for a in A) == sum(current[a] for a in A)
  cap: hold[a] <= cap[a] for a in A
  stress: sum(loss[s,a] * hold[a] for a in A) <= loss_limit for s in S
  nonnegative: ["hold[a] >= 0 for a in A", "buy[a] >= 0 for a in A", "sell[a] >= 0 for a in A"]
instances:
  - optimum: 56.2254
    data:
      A: 4
      S: 2
      current: [240, 150, 170, 250]
      cap: [495, 285, 265, 285]
      expected_return: [0.05, 0.04, 0.08, 0.1]
      fee: [0.01, 0.009, 0.025, 0.008]
      loss: [[0.2, 0.16, 0.34, 0.21], [0.4, 0.16, 0.21, 0.06]]
      loss_limit: 178
  - optimum: 89.3027
    data:
      A: 5
      S: 3
      current: [260, 210, 110, 50, 200]
      cap: [295, 295, 245, 165, 375]
      expected_return: [0.16, 0.1, 0.05, 0.03, 0.07]
      fee: [0.013, 0.02, 0.01, 0.005, 0.022]
      loss: [[0.15, 0.09, 0.2, 0.03, 0.25], [0.14, 0.1, 0.26, 0.22, 0.11], [0.15, 0.37, 0.11, 0.21, 0.14]]
      loss_limit: 182
  - optimum: 56.5091
    data:
      A: 3
      S: 4
      current: [120, 160, 260]
      cap: [205, 205, 345]
      expected_return: [0.15, 0.09, 0.08]
      fee: [0.009, 0.023, 0.022]
      loss: [[0.03, 0.15, 0.28], [0.09, 0.06, 0.27], [0.37, 0.12, 0.04], [0.15, 0.02, 0.1]]
      loss_limit: 102
