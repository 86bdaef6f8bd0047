title: Audit assignment
difficulty: easy
tags: [assignment]
description: |
  A firm decides which auditors to put on which audits. Each audit needs a team of exactly its stated size, and at
  least one member of every team must be a senior auditor. An auditor is either on a team or not, and may be on
  several teams or on none. Every member of a team spends the audit's full duration on it, and no auditor may work
  more hours in all than they have available. Minimise the total cost of the assignments.
sets:
  A: auditors
  J: audits
parameters:
  available[A]: hours that the auditor can work in all
  senior[A]: 1 if the auditor is senior, 0 if not
  team_size[J]: exact number of auditors that the audit needs
  duration[J]: hours that each member of the team spends on the audit
  cost[A,J]: whole cost of putting the auditor on the audit
variables:
  x[A,J]: {domain: binary, about: the auditor is assigned to the audit}
minimize: sum(cost[a,j] * x[a,j] for a in A for j in J)
constraints:
  team_size: sum(x[a,j] for a in A) == team_size[j] for j in J
  seniority: sum(senior[a] * x[a,j] for a in A) >= 1 for j in J
  hours: sum(duration[j] * x[a,j] for j in J) <= available[a] for a in A
instances:
  - optimum: 2460
    data:
      A: 4
      J: 3
      available: [25, 55, 35, 40]
      senior: [1, 0, 1, 0]
      team_size: [1, 3, 1]
      duration: [27, 11, 10]
      cost: [[250, 530, 640], [450, 600, 650], [420, 320, 670], [320, 270, 360]]
  - optimum: 2200
    data:
      A: 5
      J: 4
      available: [25, 60, 35, 20, 40]
      senior: [1, 1, 0, 0, 1]
      team_size: [1, 1, 2, 2]
      duration: [12, 28, 30, 16]
      cost:
        - [320, 270, 650, 440]
        - [290, 570, 280, 670]
        - [620, 430, 470, 360]
        - [440, 290, 550, 480]
        - [340, 240, 280, 330]
  - optimum: 2020
    data:
      A: 5
      J: 2
      available: [70, 25, 45, 60, 55]
      senior: [0, 1, 0, 0, 1]
      team_size: [3, 2]
      duration: [26, 24]
      cost: [[670, 280], [320, 700], [380, 620], [360, 630], [560, 440]]
