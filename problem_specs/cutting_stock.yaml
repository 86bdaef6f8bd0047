title: Cutting stock
difficulty: easy
tags: [packing]
description: |
  A mill cuts steel bars into pieces by a given list of patterns, and decides how many bars to cut by each pattern: a
  whole number, zero or more. The time that a bar spends on the saw depends on the pattern, and the total saw time is
  limited. For each kind of piece it must cut at least the number ordered, and may exceed that number by no more than
  the allowed surplus. Each bar that is cut has the same price. Each pattern leaves an offcut, which is sold as scrap
  by the metre; surplus pieces earn nothing. Minimise the price of the bars cut less the income from scrap.
sets:
  P: cutting patterns
  K: kinds of piece
parameters:
  pieces[P,K]: pieces of the kind that one bar yields when cut by the pattern
  offcut[P]: metres left over from one bar cut by the pattern
  minutes[P]: minutes of sawing for one bar cut by the pattern
  ordered[K]: number of pieces of the kind that are ordered
  surplus[K]: most pieces of the kind that may be cut beyond the order
  saw_time: total minutes for which the saw is available
  bar_price: price of one bar
  scrap_value: income from one metre of offcut
variables:
  x[P]: {domain: integer, about: number of bars cut by the pattern}
minimize: sum((bar_price - scrap_value * offcut[p]) * x[p] for p in P)
constraints:
  orders: sum(pieces[p,k] * x[p] for p in P) >= ordered[k] for k in K
  surplus: sum(pieces[p,k] * x[p] for p in P) <= ordered[k] + surplus[k] for k in K
  saw: sum(minutes[p] * x[p] for p in P) <= saw_time
  nonnegative: x[p] >= 0 for p in P
instances:
  - optimum: 1370.8
    data:
      P: 5
      K: 3
      pieces: [[0, 2, 0], [2, 0, 1], [2, 1, 0], [0, 0, 3], [1, 0, 2]]
      offcut: [1.2, 1.6, 0.4, 0.4, 1.0]
      minutes: [8, 12, 10, 16, 5]
      ordered: [16, 22, 45]
      surplus: [5, 6, 3]
      saw_time: 300
      bar_price: 46
      scrap_value: 2
  - optimum: 1236.6
    data:
      P: 7
      K: 4
      pieces: [[0, 0, 3, 2], [0, 4, 0, 1], [1, 2, 1, 0], [1, 0, 3, 1], [0, 1, 2, 3], [0, 2, 3, 0], [2, 0, 1, 1]]
      offcut: [2.3, 0.3, 0.9, 0.4, 0.6, 0.7, 0.6]
      minutes: [10, 16, 15, 14, 12, 7, 4]
      ordered: [34, 44, 28, 43]
      surplus: [8, 3, 1, 5]
      saw_time: 360
      bar_price: 39
      scrap_value: 3
  - optimum: 868.4
    data:
      P: 6
      K: 3
      pieces: [[1, 3, 0], [1, 2, 1], [0, 1, 3], [2, 0, 2], [1, 1, 1], [0, 0, 4]]
      offcut: [0.5, 0.9, 2.8, 0.2, 3.0, 3.2]
      minutes: [3, 9, 13, 15, 4, 16]
      ordered: [21, 45, 25]
      surplus: [2, 5, 6]
      saw_time: 170
      bar_price: 40
      scrap_value: 2
