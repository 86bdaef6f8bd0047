title: Pipeline network
difficulty: medium
tags: [network]
description: |
  A water company moves water between stations through one-way pipes. Only the listed pipes exist, and a pipe carries
  water only from its first station to its second. Any fractional amount may be pumped into a pipe, never a negative
  one, and at most the pipe's capacity. The cost of a pipe is charged on the amount pumped into it. The pipes are old
  and leak: of the water pumped into a pipe, a known fraction is lost, and only the rest arrives at the far end.

  Each station has a supply and a demand, either of which may be zero. At every station, the water pumped out plus the
  demand may not exceed the water that arrives plus the supply; anything left over is drained at no cost. Each station
  also has a pump, which limits the total amount pumped into all the pipes that leave the station. Decide how much to
  pump into each pipe so that the total cost is as small as possible.
sets:
  N: stations
  A[N,N]: pipes, each from its first station to its second
parameters:
  cost[A]: cost of each unit pumped into the pipe
  capacity[A]: most water that the pipe can take in
  loss[A]: fraction of the water pumped into the pipe that leaks away
  supply[N]: water available from the station's own source
  demand[N]: water consumed at the station
  pump_limit[N]: most water that the station's pump can send out in total
variables:
  x[A]: {domain: continuous, about: water pumped into the pipe}
minimize: sum(cost[i,j] * x[i,j] for (i,j) in A)
constraints:
  balance: >
    sum(x[i,j] for j in N if (i,j) in A) + demand[i]
    <= sum((1 - loss[j,i]) * x[j,i] for j in N if (j,i) in A) + supply[i] for i in N
  pump: sum(x[i,j] for j in N if (i,j) in A) <= pump_limit[i] for i in N
  capacity: x[i,j] <= capacity[i,j] for (i,j) in A
  nonnegative: x[i,j] >= 0 for (i,j) in A
instances:
  - optimum: 350.5855
    data:
      N: [Dam, Well, Mill, Town]
      A: [[Dam, Mill], [Dam, Town], [Well, Mill], [Well, Town], [Mill, Town], [Town, Mill]]
      cost: [2, 7, 3, 9, 1, 4]
      capacity: [35, 30, 40, 25, 32, 15]
      loss: [0.1, 0.05, 0.2, 0.15, 0.25, 0.3]
      supply: {Dam: 80, Well: 45, default: 0}
      demand: {Mill: 12, Town: 50, default: 0}
      pump_limit: [55, 42, 36, 20]
  - optimum: 760.1604
    data:
      N: 5
      A: {1: [2, 3], 2: [3, 4], 3: [2, 4, 5], 4: [5], 5: [1]}
      cost: [3, 8, 2, 6, 1, 4, 9, 2.5, 5]
      capacity: [60, 45, 28, 33, 17, 24, 38, 21, 12]
      loss: [0.05, 0.1, 0.2, 0.15, 0.12, 0.08, 0.25, 0.3, 0.02]
      supply: [110, 0, 9, 0, 0]
      demand: [4, 7, 0, 22, 26]
      pump_limit: [95, 41, 50, 30, 10]
  - optimum: 704.3466
    data:
      N: [Spring, Lake, Ridge, Ford, Port, Farm]
      A:
        Spring: [Ridge, Ford]
        Lake: [Ford, Farm]
        Ridge: [Ford, Port]
        Ford: [Ridge, Port, Farm]
        Farm: [Port]
      cost: [4, 6, 2, 11, 1.5, 3, 2.5, 7, 5, 8]
      capacity: [44, 26, 52, 19, 14, 31, 23, 37, 29, 16]
      loss: [0.04, 0.1, 0.18, 0.06, 0.22, 0.12, 0.09, 0.15, 0.2, 0.05]
      supply: {Spring: 58, Lake: 70, Farm: 3, default: 0}
      demand: {Ridge: 6, Port: 46, Farm: 27, default: 0}
      pump_limit: [64, 57, 34, 48, 11, 13]
