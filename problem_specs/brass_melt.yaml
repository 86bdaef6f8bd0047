title: Brass melt
difficulty: medium
tags: [word_problem, blending]
description: |
  A foundry must pour exactly 900 kg of brass. It decides how many kilograms of scrap, of pure copper and of pure zinc
  to put into the furnace, in any non-negative amounts, fractions included. By weight the scrap is 60% copper, 35% zinc
  and 5% lead. One fifth of all the zinc that goes in, whether pure or in the scrap, boils off and is not poured; no
  copper or lead is lost. The poured brass must be at least 64% copper, at least 30% zinc and at most 2% lead by
  weight. A kilogram of scrap costs 3 dollars, of pure copper 9 dollars and of pure zinc 4 dollars. Minimise the cost
  of the metal that goes into the furnace.
variables:
  scrap: {domain: continuous, about: kilograms of scrap put into the furnace}
  copper: {domain: continuous, about: kilograms of pure copper put into the furnace}
  zinc: {domain: continuous, about: kilograms of pure zinc put into the furnace}
minimize: 3 * scrap + 9 * copper + 4 * zinc
constraints:
  poured: 0.93 * scrap + copper + 0.8 * zinc == 900
  copper_content: 0.6 * scrap + copper >= 0.64 * 900
  zinc_content: 0.8 * (0.35 * scrap + zinc) >= 0.3 * 900
  lead_content: 0.05 * scrap <= 0.02 * 900
  nonnegative: ["scrap >= 0", "copper >= 0", "zinc >= 0"]
optimum: 5346
