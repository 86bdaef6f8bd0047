# The problem and its first instance come from the ComplexOR benchmark (Xiao et al., Chain-of-Experts).
title: Aircraft assignment
difficulty: medium
tags: [study]
description: |
  An airline has several types of aircraft and several routes to serve. For each type and each route it decides
  whether an aircraft of that type flies the route. At most one aircraft of a type flies a given route, but a route
  may be served by several different types. Each aircraft flies one route only, so a type cannot be put on more
  routes than there are aircraft of that type; aircraft may be left idle. The aircraft on a route must together be
  able to carry at least the route's passenger demand. How many passengers an aircraft can carry, and what it costs
  to fly, depend on both its type and the route. Find the assignment with the lowest total cost.
sets:
  A: aircraft types
  R: routes
parameters:
  availability[A]: number of aircraft of the type that are available
  demand[R]: passengers who must be carried on the route
  capability[A,R]: passengers that one aircraft of the type can carry on the route
  cost[A,R]: cost of assigning one aircraft of the type to the route
variables:
  x[A,R]: {domain: binary, about: an aircraft of the type is assigned to the route}
minimize: sum(cost[a,r] * x[a,r] for a in A for r in R)
constraints:
  availability: sum(x[a,r] for r in R) <= availability[a] for a in A
  demand: sum(capability[a,r] * x[a,r] for a in A) >= demand[r] for r in R
instances:
  - optimum: 700
    data:
      A: 3
      R: 2
      availability: [2, 3, 1]
      demand: [100, 150]
      capability: [[50, 70], [60, 80], [70, 90]]
      cost: [[100, 200], [150, 250], [200, 300]]
  - optimum: 1000
    data:
      A: 4
      R: 3
      availability: [1, 1, 3, 1]
      demand: [145, 75, 115]
      capability: [[35, 45, 65], [95, 55, 75], [90, 90, 110], [50, 50, 110]]
      cost: [[220, 230, 230], [170, 100, 120], [110, 310, 180], [310, 160, 230]]
  - optimum: 1350
    data:
      A: 3
      R: 4
      availability: [3, 2, 3]
      demand: [115, 80, 145, 60]
      capability: [[35, 50, 115, 55], [100, 65, 65, 35], [75, 65, 80, 115]]
      cost: [[150, 320, 260, 180], [160, 250, 210, 340], [120, 90, 310, 190]]
  - optimum: 720
    data:
      A: 4
      R: 2
      availability: [2, 1, 2, 1]
      demand: [165, 160]
      capability: [[100, 110], [120, 95], [115, 80], [65, 70]]
      cost: [[180, 140], [340, 300], [310, 280], [120, 200]]
