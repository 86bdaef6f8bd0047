title: Flow shop with waiting limits
difficulty: hard
tags: [scheduling]
description: |
  A forge chooses the time at which each job starts on each machine; these start times, job by job, are the decisions.
  Time is continuous and begins at 0. Every job visits all the machines in their numbered order, is never interrupted
  on one, and cannot start on a machine until it has ended on the one before. The metal cools, so the wait between a
  job's end on one machine and its start on the next may not exceed that job's waiting limit. A machine works on one
  job at a time, and may start one at the moment another ends. The order of the jobs may differ from machine to
  machine. Every job must end on the last machine by the end of the shift. Minimise the makespan, the time at which
  the last job ends.
sets:
  J: jobs
  K: machines, numbered from 1 in the order in which they are visited
parameters:
  duration[J,K]: processing time of the job on the machine
  max_wait[J]: longest that the job may wait between two consecutive machines
  shift_end: time by which all work must be finished
variables:
  start[J,K]: {domain: continuous, about: start time of the job on the machine}
  before[J,J,K]: {domain: binary, about: the first job precedes the second on the machine, auxiliary: true}
  makespan: {domain: continuous, about: "makespan, the time at which the last job ends", auxiliary: true}
minimize: makespan
constraints:
  route: start[j,k] >= start[j,k-1] + duration[j,k-1] for j in J for k in K if k > 1
  waiting: start[j,k] <= start[j,k-1] + duration[j,k-1] + max_wait[j] for j in J for k in K if k > 1
  no_overlap:
    - >
      start[i,k] + duration[i,k] <= start[j,k] + shift_end * (1 - before[i,j,k])
      for i in J for j in J for k in K if i < j
    - >
      start[j,k] + duration[j,k] <= start[i,k] + shift_end * before[i,j,k]
      for i in J for j in J for k in K if i < j
  last_end: makespan >= start[j,len(K)] + duration[j,len(K)] for j in J
  shift_end: start[j,len(K)] + duration[j,len(K)] <= shift_end for j in J
  nonnegative: start[j,k] >= 0 for j in J for k in K
instances:
  - optimum: 31
    data:
      J: 3
      K: 2
      duration: [[1, 8], [6, 12], [12, 10]]
      max_wait: [2, 1, 1]
      shift_end: 38
  - optimum: 38
    data:
      J: 4
      K: 3
      duration: [[1, 10, 2], [9, 1, 5], [6, 2, 10], [8, 11, 4]]
      max_wait: [1, 3, 1, 3]
      shift_end: 55
  # The best schedule has one job overtake the other.
  - optimum: 25
    data:
      J: 2
      K: 4
      duration: [[8, 2, 1, 9], [2, 7, 9, 3]]
      max_wait: [4, 6]
      shift_end: 47
