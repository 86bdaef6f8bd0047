title: Resin purchase
difficulty: hard
tags: [word_problem, selection]
description: |
  A boatyard must buy exactly 100 tonnes of resin, and decides how many tonnes to order from each of three suppliers:
  Arden, Brook and Calder. An order may be fractional and is never negative. Arden can supply up to 70 tonnes. It
  charges 620 euros a tonne for the first 30 tonnes, and 460 euros for each tonne beyond those 30. Brook charges 490
  euros a tonne, but accepts only an order of between 45 and 60 tonnes, or no order at all. Calder can supply up to 20
  tonnes at 480 euros a tonne, and adds one delivery fee of 1300 euros if anything is ordered from it. Minimise the
  total cost. Whatever other variables the model needs, give it one for the total tonnes ordered from each supplier.
variables:
  arden: {domain: continuous, about: tonnes ordered from Arden in total}
  brook: {domain: continuous, about: tonnes ordered from Brook}
  calder: {domain: continuous, about: tonnes ordered from Calder}
  beyond: {domain: continuous, about: discounted tonnes beyond the first 30, auxiliary: true}
  discounted: {domain: binary, about: the discount threshold is reached, auxiliary: true}
  use_brook: {domain: binary, about: an order is placed with Brook, auxiliary: true}
  use_calder: {domain: binary, about: an order is placed with Calder, auxiliary: true}
minimize: 620 * (arden - beyond) + 460 * beyond + 490 * brook + 480 * calder + 1300 * use_calder
constraints:
  demand: arden + brook + calder == 100
  arden_supply: arden <= 70
  discount: ["beyond <= 40 * discounted", "beyond <= arden - 30 * discounted"]
  brook_least: brook >= 45 * use_brook
  brook_most: brook <= 60 * use_brook
  calder_supply: calder <= 20 * use_calder
  nonnegative: ["arden >= 0", "brook >= 0", "calder >= 0", "beyond >= 0"]
optimum: 52150
