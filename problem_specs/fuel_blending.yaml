title: Fuel blending
difficulty: medium
tags: [blending]
description: |
  A refinery decides how many barrels of each component to blend into each fuel, in any non-negative amounts, fractions
  included. Volumes add up, and everything blended is sold. A component's supply is shared by all the fuels, and only
  the barrels used are paid for. At least the contracted volume of each fuel must be made. A fuel's octane rating is
  the average of its components' ratings weighted by volume, and must be at least the fuel's minimum. Sulphur is not
  limited fuel by fuel: one limit applies to the volume-weighted average sulphur content of all the fuels taken
  together. Maximise sales revenue less the cost of the components.
sets:
  C: components
  F: fuels
parameters:
  supply[C]: barrels of the component that are available
  cost[C]: cost of one barrel of the component
  octane[C]: octane rating of the component
  sulphur[C]: sulphur content of the component, in parts per million
  price[F]: selling price of one barrel of the fuel
  contract[F]: least number of barrels of the fuel that must be made
  min_octane[F]: lowest octane rating allowed for the fuel
  sulphur_limit: highest average sulphur content allowed over the whole output, in parts per million
variables:
  x[C,F]: {domain: continuous, about: barrels of the component blended into the fuel}
maximize: sum((price[f] - cost[c]) * x[c,f] for c in C for f in F)
constraints:
  supply: sum(x[c,f] for f in F) <= supply[c] for c in C
  contract: sum(x[c,f] for c in C) >= contract[f] for f in F
  octane: sum(octane[c] * x[c,f] for c in C) >= min_octane[f] * sum(x[c,f] for c in C) for f in F
  sulphur: sum(sulphur[c] * x[c,f] for c in C for f in F) <= sulphur_limit * sum(x[c,f] for c in C for f in F)
  nonnegative: x[c,f] >= 0 for c in C for f in F
instances:
  - optimum: 34366.6667
    data:
      C: 3
      F: 2
      supply: [600, 570, 520]
      cost: [52, 68, 56]
      octane: [88, 86, 101]
      sulphur: [5, 44, 24]
      price: [86, 87]
      contract: [165, 180]
      min_octane: [94, 96]
      sulphur_limit: 17
  - optimum: 27468.3333
    data:
      C: 4
      F: 3
      supply: [380, 550, 400, 490]
      cost: [47, 52, 56, 62]
      octane: [86, 83, 104, 102]
      sulphur: [13, 36, 43, 32]
      price: [79, 80, 90]
      contract: [115, 215, 160]
      min_octane: [90, 88, 95]
      sulphur_limit: 24
  - optimum: 51001.5789
    data:
      C: 5
      F: 2
      supply: [500, 420, 410, 570, 290]
      cost: [48, 53, 51, 71, 58]
      octane: [97, 104, 88, 87, 93]
      sulphur: [10, 32, 14, 43, 41]
      price: [82, 84]
      contract: [250, 210]
      min_octane: [93, 89]
      sulphur_limit: 22
