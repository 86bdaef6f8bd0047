# yaml-language-server: $schema=spec.schema.json
title: Workshop
difficulty: easy

# The LLM sees the description, the sets, the parameters and the first instance.
description: |
  A workshop makes several products, in whole units. Each unit earns a profit and takes time on each of several
  machines, and every machine has a limited number of hours. No more of a product may be made than can be sold.
  Decide how many units of each product to make, so that the total profit is as large as possible.
sets:
  P: products
  M: machines
parameters:
  profit[P]: profit on one unit of the product
  demand[P]: most units of the product that can be sold
  hours[P,M]: hours that one unit of the product takes on the machine
  capacity[M]: hours available on the machine

# Its answer is judged against this reference. A variable is free unless a constraint bounds it.
variables:
  make[P]: {domain: integer, about: units of the product made}
maximize: sum(profit[p] * make[p] for p in P)
constraints:
  machine_time: sum(hours[p,m] * make[p] for p in P) <= capacity[m] for m in M
  demand: make[p] <= demand[p] for p in P
  nonnegative: make[p] >= 0 for p in P

instances:
  - optimum: 935
    data:
      P: [Chair, Table, Shelf]
      M: [Saw, Lathe]
      profit: {Chair: 30, Table: 70, Shelf: 25}   # or a list, or a CSV file: `profit: products.csv`
      demand: {Table: 8, default: 20}
      hours: [[1, 2], [3, 4], [2, 1]]
      capacity: [40, 55]

# Hidden instances catch an answer that only happens to fit the first.
random:
  count: 3
  data:
    P: {between: [3, 5]}
    M: {between: [2, 4]}
    profit: {between: [10, 90]}
    demand: {between: [4, 15]}
    hours: {between: [1, 6]}
    capacity: {between: [40, 90]}
