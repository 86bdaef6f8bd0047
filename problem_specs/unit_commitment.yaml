title: Unit commitment
difficulty: hard
tags: [planning]
description: |
  An island's grid decides which generators are on in each hour and how much power each produces, which may be
  fractional. A generator that is on produces between its minimum and its maximum output, and one that is off produces
  nothing. Total output must equal the demand exactly in every hour. The grid must be able to survive the failure of
  any one generator: in every hour and for every generator, the maximum outputs of all the other generators that are
  on must add up to at least the hour's essential load. A generator pays its start-up cost in each hour in which it is
  on after being off in the hour before; its state before hour 1 is given. Shutting down is free, and there are no
  ramping limits or minimum running times. Minimise the fuel costs plus the start-up costs.
sets:
  G: generators
  T: hours, numbered from 1
parameters:
  min_output[G]: least power that the generator produces when it is on
  max_output[G]: greatest power that the generator can produce
  fuel_cost[G]: cost of each unit of power that the generator produces for an hour
  startup_cost[G]: cost of starting the generator
  initially_on[G]: 1 if the generator is on just before hour 1, 0 if not
  demand[T]: power that must be produced in the hour
  essential[T]: essential load that must still be covered in the hour if one generator fails
variables:
  power[G,T]: {domain: continuous, about: power output of the generator in the hour}
  running[G,T]: {domain: binary, about: the generator is on in the hour}
  startup[G,T]: {domain: binary, about: the generator starts up in the hour, auxiliary: true}
minimize: sum(fuel_cost[g] * power[g,t] + startup_cost[g] * startup[g,t] for g in G for t in T)
constraints:
  demand: sum(power[g,t] for g in G) == demand[t] for t in T
  min_output: power[g,t] >= min_output[g] * running[g,t] for g in G for t in T
  max_output: power[g,t] <= max_output[g] * running[g,t] for g in G for t in T
  security: sum(max_output[h] * running[h,t] for h in G if h != g) >= essential[t] for g in G for t in T
  startup:
    - startup[g,1] >= running[g,1] - initially_on[g] for g in G
    - startup[g,t] >= running[g,t] - running[g,t-1] for g in G for t in T if t > 1
redundant: [startup]
instances:
  - optimum: 15590
    data:
      G: 3
      T: 4
      min_output: [20, 35, 45]
      max_output: [100, 140, 115]
      fuel_cost: [21, 28, 32]
      startup_cost: [190, 160, 490]
      initially_on: [0, 1, 0]
      demand: [200, 130, 140, 120]
      essential: [150, 80, 110, 80]
  - optimum: 5220
    data:
      G: 4
      T: 3
      min_output: [25, 40, 40, 15]
      max_output: [90, 130, 110, 85]
      fuel_cost: [12, 29, 31, 22]
      startup_cost: [340, 580, 380, 510]
      initially_on: [0, 1, 1, 0]
      demand: [120, 110, 80]
      essential: [65, 60, 40]
  - optimum: 7560
    data:
      G: 3
      T: 2
      min_output: [20, 45, 40]
      max_output: [85, 70, 105]
      fuel_cost: [32, 28, 20]
      startup_cost: [280, 600, 240]
      initially_on: [0, 1, 1]
      demand: [120, 180]
      essential: [80, 90]
