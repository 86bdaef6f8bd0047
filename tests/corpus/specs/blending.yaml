title: Feed blending
difficulty: medium
description: |
  A mill blends ingredients into one animal feed. It must make at least the ordered weight, and may make more. The
  feed weighs the sum of its ingredients. Any non-negative, possibly fractional, weight of an ingredient can be used,
  up to the amount available. No ingredient may make up more than its maximum share of the weight of feed actually
  made. For each nutrient, the fraction of the feed's weight that is that nutrient must be at least a given minimum.
  Find the cheapest blend.
sets:
  I: ingredients
  N: nutrients
parameters:
  price[I]: cost of one kg of the ingredient
  available[I]: kg of the ingredient available
  max_share[I]: largest fraction of the blend that the ingredient may make up
  content[I,N]: fraction of the ingredient's weight that is the nutrient
  min_content[N]: least fraction of the blend's weight that must be the nutrient
  order: least kg of feed that must be made
variables:
  use[I]: {domain: continuous, about: kg of the ingredient in the blend}
minimize: sum(price[i] * use[i] for i in I)
constraints:
  order: sum(use[i] for i in I) >= order
  availability: use[i] <= available[i] for i in I
  share: use[i] <= max_share[i] * sum(use[k] for k in I) for i in I
  nutrient: sum(content[i,n] * use[i] for i in I) >= min_content[n] * sum(use[i] for i in I) for n in N
  nonnegative: use[i] >= 0 for i in I
instances:
  - data:
      I: [Corn, Soy, Oats]
      N: [Protein, Fiber]
      price: [0.3, 0.55, 0.25]
      available: [800, 500, 400]
      max_share: [0.6, 0.45, 0.35]
      content: [[0.09, 0.02], [0.44, 0.07], [0.12, 0.11]]
      min_content: [0.2, 0.05]
      order: 1000
  - data:
      I: [Barley, Peas, Bran, Fishmeal]
      N: [Protein, Fat, Fiber]
      price: [0.22, 0.38, 0.18, 1.1]
      available: [300, 150, 250, 120]
      max_share: [0.55, 0.4, 0.3, 0.2]
      content: [[0.11, 0.02, 0.05], [0.23, 0.01, 0.06], [0.15, 0.04, 0.1], [0.62, 0.09, 0.01]]
      min_content: [0.21, 0.025, 0.055]
      order: 500
  - data:
      I: [Wheat, Canola, Alfalfa, Millet, Lupin]
      N: [Protein, Fiber]
      price: [0.26, 0.42, 0.31, 0.2, 0.48]
      available: [900, 450, 700, 500, 800]
      max_share: [0.5, 0.3, 0.25, 0.35, 0.4]
      content: [[0.13, 0.03], [0.36, 0.12], [0.17, 0.25], [0.1, 0.08], [0.32, 0.15]]
      min_content: [0.22, 0.12]
      order: 2000
