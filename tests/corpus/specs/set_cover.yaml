title: Fire station cover
difficulty: easy
description: |
  A county is choosing sites for fire stations. Each candidate site gets either one station or none, and has its own
  building cost. A table says which districts a station at each site would cover. Every district must be covered by at
  least one station that is built; being covered by several is fine. Choose the sites at the lowest total cost.
sets:
  S: candidate sites
  D: districts
parameters:
  cost[S]: cost of building a station at the site
  covers[S,D]: 1 if a station at the site covers the district, otherwise 0
variables:
  build[S]: {domain: binary, about: a station is built at the site}
minimize: sum(cost[s] * build[s] for s in S)
constraints:
  coverage: sum(covers[s,d] * build[s] for s in S) >= 1 for d in D
instances:
  - data:
      S: 4
      D: 5
      cost: [30, 45, 25, 40]
      covers: [[1, 1, 0, 0, 0], [0, 1, 1, 1, 0], [0, 0, 0, 1, 1], [1, 0, 1, 0, 1]]
  - data:
      S: 5
      D: 3
      cost: [12, 20, 9, 15, 11]
      covers: [[1, 1, 0], [1, 0, 1], [0, 1, 0], [0, 0, 1], [0, 1, 1]]
  - data:
      S: 6
      D: 7
      cost: [50, 35, 60, 28, 44, 39]
      covers: [[1, 1, 1, 0, 0, 0, 0], [0, 0, 1, 1, 0, 0, 0], [1, 0, 0, 1, 1, 1, 0], [0, 0, 0, 0, 1, 0, 1], [0, 1, 0, 0, 0, 1, 1], [1, 0, 1, 0, 1, 0, 0]]
