title: Workforce planning
difficulty: medium
tags: [planning]
description: |
  A call centre decides how many trainees to hire and how many trained agents to release at the start of each month,
  and so how many trained agents it has during each month. All three are whole numbers, zero or more. A trainee spends
  the month of hiring in training, handles no calls, and is a trained agent from the start of the next month. The
  initial agents are all trained, nobody is in training before month 1, and releases take effect at once, in month 1
  too. Nobody else leaves. Each trained agent offers a fixed number of hours a month, but each trainee takes up some of
  those hours in coaching. The hours that remain must be at least the month's workload. Hiring is limited in each
  month, and is allowed in the last. Minimise the total of the trained agents' wages, the trainees' cost and the
  severance pay.
sets:
  T: months, numbered from 1
parameters:
  workload[T]: hours of calls that must be handled in the month
  hiring_limit[T]: most trainees that can be hired in the month
  initial_agents: trained agents on the staff just before month 1
  agent_hours: hours that one trained agent works in a month
  coaching_hours: hours of trained agents' time that one trainee takes up
  wage: pay of one trained agent for a month
  trainee_cost: whole cost of one trainee for the month of training
  severance: cost of releasing one agent
variables:
  hire[T]: {domain: integer, about: trainees hired at the start of the month}
  release[T]: {domain: integer, about: agents released at the start of the month}
  agents[T]: {domain: integer, about: trained agents on the staff during the month}
minimize: sum(wage * agents[t] + trainee_cost * hire[t] + severance * release[t] for t in T)
constraints:
  balance:
    - agents[1] == initial_agents - release[1]
    - agents[t] == agents[t-1] + hire[t-1] - release[t] for t in T if t > 1
  workload: agent_hours * agents[t] - coaching_hours * hire[t] >= workload[t] for t in T
  hiring_limit: hire[t] <= hiring_limit[t] for t in T
  nonnegative: ["hire[t] >= 0 for t in T", "release[t] >= 0 for t in T", "agents[t] >= 0 for t in T"]
# The balance makes each of these two whole when the other is.
redundant: [agents, release]
instances:
  - optimum: 228600
    data:
      T: 4
      workload: [2600, 2400, 3600, 2000]
      hiring_limit: [3, 4, 7, 4]
      initial_agents: 25
      agent_hours: 150
      coaching_hours: 55
      wage: 2700
      trainee_cost: 1900
      severance: 700
  - optimum: 262100
    data:
      T: 5
      workload: [2200, 1800, 3000, 2000, 3500]
      hiring_limit: [5, 2, 5, 3, 3]
      initial_agents: 24
      agent_hours: 160
      coaching_hours: 30
      wage: 2600
      trainee_cost: 2000
      severance: 1100
  - optimum: 348300
    data:
      T: 6
      workload: [2500, 2800, 2700, 3000, 2900, 3500]
      hiring_limit: [3, 6, 2, 5, 5, 2]
      initial_agents: 24
      agent_hours: 130
      coaching_hours: 30
      wage: 2400
      trainee_cost: 1500
      severance: 1200
