title: Siren covering
difficulty: easy
tags: [covering]
description: |
  A county decides at which candidate sites to build a flood siren, at most one at each. Every village must be within
  earshot of at least its required number of sirens. Old sirens, which stay in place and cost nothing, already reach
  some villages and count towards that number. To limit the noise, each village also has a greatest number of new
  sirens that may be within earshot of it; old ones do not count towards this limit. Minimise the building cost.
sets:
  S: candidate sites
  V: villages
parameters:
  cost[S]: cost of building a siren at the site
  audible[S,V]: 1 if a siren at the site can be heard in the village, 0 if not
  required[V]: least number of sirens, old and new together, that the village must hear
  existing[V]: number of old sirens that the village already hears
  noise_limit[V]: greatest number of new sirens that the village may hear
variables:
  build[S]: {domain: binary, about: a siren is built at the site}
minimize: sum(cost[s] * build[s] for s in S)
constraints:
  coverage: existing[v] + sum(audible[s,v] * build[s] for s in S) >= required[v] for v in V
  noise: sum(audible[s,v] * build[s] for s in S) <= noise_limit[v] for v in V
instances:
  - optimum: 73
    data:
      S: 6
      V: 4
      cost: [11, 28, 18, 27, 33, 26]
      audible: [[1, 0, 1, 1], [1, 1, 1, 0], [1, 0, 0, 1], [0, 1, 1, 0], [1, 0, 0, 1], [1, 0, 1, 1]]
      required: [1, 3, 3, 1]
      existing: [0, 1, 1, 0]
      noise_limit: [3, 3, 2, 2]
  - optimum: 84
    data:
      S: 7
      V: 5
      cost: [27, 35, 18, 17, 26, 20, 11]
      audible:
        - [1, 0, 0, 1, 0]
        - [0, 1, 0, 0, 1]
        - [1, 1, 1, 0, 0]
        - [1, 0, 0, 0, 1]
        - [1, 0, 0, 1, 1]
        - [0, 1, 0, 1, 0]
        - [1, 0, 1, 0, 1]
      required: [2, 1, 2, 3, 1]
      existing: [1, 0, 1, 0, 0]
      noise_limit: [3, 3, 2, 3, 3]
  - optimum: 73
    data:
      S: 5
      V: 6
      cost: [30, 34, 14, 32, 11]
      audible: [[1, 0, 1, 0, 1, 1], [1, 1, 0, 1, 0, 1], [1, 0, 0, 0, 1, 1], [0, 1, 0, 1, 1, 1], [1, 0, 0, 1, 1, 0]]
      required: [1, 2, 1, 3, 3, 2]
      existing: [0, 1, 0, 1, 0, 1]
      noise_limit: [3, 2, 3, 3, 3, 3]
