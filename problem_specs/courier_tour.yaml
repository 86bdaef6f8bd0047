title: Courier tour with deadlines
difficulty: hard
tags: [routing]
description: |
  A courier leaves the office, which is place 1, at time 0, visits every other place exactly once in a single tour, and
  returns to the office. The courier decides, for each ordered pair of different places, whether to ride straight from
  the first to the second. Each such leg has a toll and a positive riding time, and both may differ between the two
  directions. A visit takes no time. The courier must reach each place no later than its deadline; the office's
  deadline is for the return at the end of the tour. Minimise the total of the tolls.
sets:
  N: places, numbered from 1, which is the office
parameters:
  toll[N,N]: charge for the leg from the first place to the second
  ride[N,N]: minutes that the leg from the first place to the second takes
  deadline[N]: latest time of arrival at the place
variables:
  x[N,N]: {domain: binary, about: the courier rides straight from the first place to the second}
  arrive[N]: {domain: continuous, about: time of arrival at the place, auxiliary: true}
minimize: sum(toll[i,j] * x[i,j] for i in N for j in N if i != j)
constraints:
  leave_once: sum(x[i,j] for j in N if j != i) == 1 for i in N
  enter_once: sum(x[i,j] for i in N if i != j) == 1 for j in N
  first_leg: arrive[j] >= ride[1,j] * x[1,j] for j in N if j > 1
  later_legs: >
    arrive[j] >= arrive[i] + ride[i,j] - (deadline[i] + ride[i,j]) * (1 - x[i,j])
    for i in N for j in N if i > 1 and i != j
  deadline: arrive[i] <= deadline[i] for i in N
instances:
  - optimum: 47
    data:
      N: 5
      toll: [[0, 24, 17, 19, 4], [7, 0, 9, 24, 22], [17, 6, 0, 5, 4], [2, 16, 10, 0, 21], [7, 13, 15, 11, 0]]
      ride: [[0, 8, 25, 18, 21], [12, 0, 19, 28, 13], [18, 32, 0, 9, 15], [25, 17, 33, 0, 34], [28, 22, 18, 14, 0]]
      deadline: [88, 79, 77, 55, 76]
  - optimum: 45
    data:
      N: 4
      toll: [[0, 19, 3, 17], [3, 0, 10, 12], [4, 21, 0, 5], [15, 8, 10, 0]]
      ride: [[0, 28, 17, 15], [16, 0, 33, 10], [11, 13, 0, 35], [23, 18, 13, 0]]
      deadline: [71, 46, 63, 60]
  - optimum: 86
    data:
      N: 6
      toll:
        - [0, 11, 8, 9, 19, 24]
        - [9, 0, 19, 10, 2, 21]
        - [15, 18, 0, 2, 24, 22]
        - [3, 10, 8, 0, 22, 19]
        - [9, 3, 12, 21, 0, 24]
        - [5, 14, 20, 23, 19, 0]
      ride:
        - [0, 33, 12, 23, 13, 9]
        - [10, 0, 24, 33, 11, 16]
        - [28, 22, 0, 33, 19, 16]
        - [11, 16, 17, 0, 13, 19]
        - [25, 20, 12, 33, 0, 26]
        - [8, 23, 25, 11, 26, 0]
      deadline: [100, 86, 87, 52, 47, 95]
