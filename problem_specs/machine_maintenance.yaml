title: Scheduling around maintenance
difficulty: hard
tags: [scheduling]
description: |
  A workshop chooses a start time for each job on its one machine. Time is continuous. The machine works on one job at
  a time, in any order, may stand idle, and never interrupts a job; one job may start at the moment another ends. No
  job may start before its release time, and every job must end by closing time. The machine is down for one fixed
  maintenance period, so each job must either end by the start of that period or start at or after its end. A job that
  ends after its due time is charged its own penalty for each hour of delay, and ending early earns nothing. Minimise
  the total penalty.
sets:
  J: jobs
parameters:
  duration[J]: hours of processing that the job needs
  release[J]: earliest time at which the job may start
  due[J]: time after which the job is late
  penalty[J]: cost of each hour by which the job ends late
  down_from: time at which the maintenance begins
  down_until: time at which the maintenance is over
  closing: time by which every job must have ended
variables:
  start[J]: {domain: continuous, about: start time of the job}
  before[J,J]: {domain: binary, about: the first job precedes the second, auxiliary: true}
  after[J]: {domain: binary, about: the job runs after the maintenance, auxiliary: true}
  late[J]: {domain: continuous, about: "tardiness, the hours by which the job is late", auxiliary: true}
minimize: sum(penalty[j] * late[j] for j in J)
constraints:
  release: start[j] >= release[j] for j in J
  closing: start[j] + duration[j] <= closing for j in J
  no_overlap:
    - start[i] + duration[i] <= start[j] + closing * (1 - before[i,j]) for i in J for j in J if i < j
    - start[j] + duration[j] <= start[i] + closing * before[i,j] for i in J for j in J if i < j
  maintenance:
    - start[j] + duration[j] <= down_from + closing * after[j] for j in J
    - start[j] >= down_until - closing * (1 - after[j]) for j in J
  lateness: late[j] >= start[j] + duration[j] - due[j] for j in J
  nonnegative: late[j] >= 0 for j in J
instances:
  - optimum: 36
    data:
      J: 4
      duration: [2, 3, 2, 4]
      release: [2, 9, 8, 1]
      due: [6, 16, 11, 12]
      penalty: [12, 7, 6, 4]
      down_from: 12
      down_until: 15
      closing: 17
  - optimum: 81
    data:
      J: 3
      duration: [5, 7, 3]
      release: [1, 4, 5]
      due: [11, 19, 9]
      penalty: [11, 2, 9]
      down_from: 13
      down_until: 15
      closing: 19
  - optimum: 18
    data:
      J: 5
      duration: [3, 5, 6, 3, 2]
      release: [6, 0, 3, 4, 9]
      due: [14, 6, 13, 10, 16]
      penalty: [7, 5, 2, 10, 1]
      down_from: 12
      down_until: 14
      closing: 27
