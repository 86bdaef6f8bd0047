title: Travelling salesperson
difficulty: hard
description: |
  A courier starts in city 1, visits every other city exactly once and returns to city 1, in one single round trip.
  The courier can drive directly from any city to any other, but not from a city to itself. Distances depend on the
  direction of travel. Decide, for each ordered pair of different cities, whether the courier drives directly from the
  first to the second, so that the round trip is as short as possible.
sets:
  C: cities, numbered from 1
parameters:
  distance[C,C]: distance from the first city to the second
variables:
  x[C,C]: {domain: binary, about: the courier drives directly from the first city to the second}
  u[C]: {domain: continuous, about: position of the city in the tour, auxiliary: true}
minimize: sum(distance[i,j] * x[i,j] for i in C for j in C if i != j)
constraints:
  leave: sum(x[i,j] for j in C if j != i) == 1 for i in C
  enter: sum(x[i,j] for i in C if i != j) == 1 for j in C
  subtour: u[i] - u[j] + len(C) * x[i,j] <= len(C) - 1 for i in C if i > 1 for j in C if j > 1 if i != j
  position: ["u[i] >= 2 for i in C if i > 1", "u[i] <= len(C) for i in C if i > 1"]
instances:
  - data:
      C: 4
      distance: [[0, 10, 35, 30], [12, 0, 28, 33], [32, 25, 0, 8], [27, 36, 9, 0]]
  - data:
      C: 5
      distance: [[0, 5, 22, 27, 19], [7, 0, 18, 24, 26], [21, 20, 0, 6, 11], [29, 23, 9, 0, 4], [17, 25, 8, 10, 0]]
  - data:
      C: 6
      distance: [[0, 4, 9, 30, 26, 33], [8, 0, 5, 24, 31, 28], [6, 7, 0, 21, 27, 25], [29, 23, 22, 0, 3, 10], [25, 32, 28, 9, 0, 6], [20, 27, 26, 5, 11, 0]]
