# The problem and its first instance come from the ComplexOR benchmark (Xiao et al., Chain-of-Experts).
title: Aircraft landing
difficulty: hard
tags: [study]
description: |
  Several aircraft are approaching an airport with one runway, and each must be given a landing time. Time is
  continuous: a landing need not fall on a whole number. Every aircraft must land between its earliest and its latest
  time, and has a target time within that window. Landing ahead of the target or behind it is charged per unit of
  time, at rates that differ from aircraft to aircraft. The aircraft may land in any order, but for every two of them,
  consecutive or not, a separation time must pass between the first landing and the second. That time depends on
  which of the two lands first. Choose the landing times so that the total penalty is as small as possible.
sets:
  P: aircraft
parameters:
  earliest[P]: earliest landing time
  latest[P]: latest landing time
  target[P]: target landing time
  early_penalty[P]: cost per unit of time before the target
  late_penalty[P]: cost per unit of time after the target
  separation[P,P]: time that must pass after the first aircraft lands before the second may
variables:
  t[P]: {domain: continuous, about: landing time}
  before[P,P]: {domain: binary, about: the first aircraft lands before the second, auxiliary: true}
  early[P]: {domain: continuous, about: time ahead of target, auxiliary: true}
  late[P]: {domain: continuous, about: time behind target, auxiliary: true}
minimize: sum(early_penalty[i] * early[i] + late_penalty[i] * late[i] for i in P)
constraints:
  order: before[i,j] + before[j,i] == 1 for i in P for j in P if i < j
  separation: >
    t[j] >= t[i] + separation[i,j] - (latest[i] + separation[i,j] - earliest[j]) * (1 - before[i,j])
    for i in P for j in P if i != j
  not_too_early: t[i] >= earliest[i] for i in P
  not_too_late: t[i] <= latest[i] for i in P
  earliness: early[i] >= target[i] - t[i] for i in P
  lateness: late[i] >= t[i] - target[i] for i in P
  nonnegative: ["early[i] >= 0 for i in P", "late[i] >= 0 for i in P"]
instances:
  - optimum: 0
    data:
      P: 3
      earliest: [1, 3, 5]
      latest: [10, 12, 15]
      target: [4, 8, 14]
      early_penalty: [5, 10, 15]
      late_penalty: [10, 20, 30]
      separation: [[0, 2, 3], [2, 0, 4], [3, 4, 0]]
  - optimum: 50
    data:
      P: 4
      earliest: [8, 17, 14, 8]
      latest: [22, 19, 24, 16]
      target: [14, 18, 17, 11]
      early_penalty: [7, 5, 3, 6]
      late_penalty: [5, 11, 9, 4]
      separation: [[0, 4, 4, 4], [2, 0, 5, 3], [6, 4, 0, 4], [2, 2, 6, 0]]
  - optimum: 24
    data:
      P: 3
      earliest: [6, 4, 7]
      latest: [19, 12, 16]
      target: [11, 10, 13]
      early_penalty: [4, 2, 1]
      late_penalty: [8, 13, 4]
      separation: [[0, 6, 6], [4, 0, 2], [5, 2, 0]]
  - optimum: 51
    data:
      P: 5
      earliest: [18, 16, 5, 18, 12]
      latest: [27, 22, 14, 30, 24]
      target: [20, 17, 10, 22, 16]
      early_penalty: [4, 1, 8, 5, 7]
      late_penalty: [2, 3, 10, 6, 9]
      separation: [[0, 6, 2, 6, 4], [5, 0, 3, 7, 2], [7, 5, 0, 5, 3], [7, 3, 4, 0, 4], [5, 3, 3, 4, 0]]
