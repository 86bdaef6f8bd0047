title: Farm plan
difficulty: easy
tags: [word_problem, planning]
description: |
  A farmer with 120 hectares decides how many hectares of wheat and of maize to sow, and how many cows to keep. An
  area may be fractional, cows are whole, none of the three can be negative, and land may lie unused. Each cow needs
  0.5 hectares of the farm as pasture, and the shed holds 55 cows. A hectare of wheat brings a profit of 520 euros. A
  hectare of maize costs 300 euros to grow and yields 8 tonnes. Each cow eats 3 tonnes of the farm's own maize, as
  none can be bought, and all the maize that is left is sold at 90 euros a tonne. A cow brings in 950 euros, before
  counting its maize. A hectare of wheat takes 12 hours of work, a hectare of maize 9 hours and a cow 25 hours, and
  2400 hours are available. Maximise the profit.
variables:
  wheat: {domain: continuous, about: hectares of wheat sown}
  maize: {domain: continuous, about: hectares of maize sown}
  cows: {domain: integer, about: number of cows kept}
maximize: 520 * wheat - 300 * maize + 90 * (8 * maize - 3 * cows) + 950 * cows
constraints:
  land: wheat + maize + 0.5 * cows <= 120
  shed: cows <= 55
  feed: 3 * cows <= 8 * maize
  labour: 12 * wheat + 9 * maize + 25 * cows <= 2400
  nonnegative: ["wheat >= 0", "maize >= 0", "cows >= 0"]
optimum: 82880
