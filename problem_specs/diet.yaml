# The problem and its first instance come from the ComplexOR benchmark (Xiao et al., Chain-of-Experts).
title: Diet
difficulty: medium
tags: [study]
description: |
  A canteen is deciding how much of each food to buy. Foods can be bought in any fractional amount, never a negative
  one, and each has a cost per unit. The amount bought of each food must lie between that food's minimum and maximum.
  Each unit of a food supplies a known amount of each nutrient, and the total of each nutrient over all the food
  bought must lie between that nutrient's minimum and maximum. Find the cheapest purchase.
sets:
  F: foods
  N: nutrients
parameters:
  cost[F]: cost of one unit of the food
  food_min[F]: least amount of the food that must be bought
  food_max[F]: greatest amount of the food that may be bought
  nutrient_min[N]: least total amount of the nutrient that the diet must supply
  nutrient_max[N]: greatest total amount of the nutrient that the diet may supply
  amount[F,N]: amount of the nutrient in one unit of the food
variables:
  x[F]: {domain: continuous, about: amount of the food bought}
minimize: sum(cost[f] * x[f] for f in F)
constraints:
  nutrient_min: sum(amount[f,n] * x[f] for f in F) >= nutrient_min[n] for n in N
  nutrient_max: sum(amount[f,n] * x[f] for f in F) <= nutrient_max[n] for n in N
  food_min: x[f] >= food_min[f] for f in F
  food_max: x[f] <= food_max[f] for f in F
  nonnegative: x[f] >= 0 for f in F
redundant: [nonnegative]
instances:
  - optimum: 10.3333
    data:
      F: [Apple, Banana]
      N: [VitaminC, Fiber]
      cost: [2, 1.5]
      food_min: [0, 0]
      food_max: [10, 10]
      nutrient_min: [50, 30]
      nutrient_max: [100, 60]
      amount: [[10, 5], [5, 10]]
  - optimum: 36.32
    data:
      F: [Oats, Milk, Beans, Tuna]
      N: [Protein, Iron]
      cost: [5.5, 2.5, 4, 5]
      food_min: [1, 2, 2, 2]
      food_max: [4, 3, 3, 3]
      nutrient_min: [37, 42]
      nutrient_max: [45, 54]
      amount: [[7, 1], [3, 5], [8, 5], [3, 5]]
  - optimum: 33.25
    data:
      F: [Rice, Lentils, Spinach, Cheese]
      N: [Protein, Calcium, Fiber]
      cost: [1.5, 5.5, 2, 2.5]
      food_min: [1, 0, 2, 1]
      food_max: [7, 5, 3, 3]
      nutrient_min: [56, 41, 57]
      nutrient_max: [65, 63, 73]
      amount: [[9, 7, 3], [4, 2, 8], [3, 4, 5], [9, 6, 3]]
  - optimum: 51.5
    data:
      F: [Bread, Egg, Carrot, Tofu, Orange]
      N: [Energy, Protein, Sodium]
      cost: [1, 5.5, 2.5, 4.5, 4]
      food_min: [0, 0, 2, 0, 0]
      food_max: [7, 4, 7, 6, 3]
      nutrient_min: [56, 73, 75]
      nutrient_max: [81, 86, 89]
      amount: [[6, 8, 3], [6, 2, 6], [3, 5, 1], [3, 5, 7], [2, 3, 3]]
