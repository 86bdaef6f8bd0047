title: Town projects
difficulty: medium
tags: [word_problem, selection]
description: |
  A town council decides which of six projects to fund; each is funded in full or not at all. A library costs 40
  thousand pounds and scores 79 points, a playground costs 20 and scores 78, a gym costs 45 and scores 65, a park
  costs 60 and scores 44, a bridge costs 50 and scores 61, and a market costs 30 and scores 42. The budget is 150
  thousand pounds. If the park and the bridge are both funded they share their earthworks, and together cost 15
  thousand pounds less. The playground and the gym need the same site, so they cannot both be funded. The market can
  be funded only if the bridge is. If the library and the playground are both funded, the park must be funded too.
  Maximise the total score.
variables:
  library: {domain: binary, about: the library is funded}
  playground: {domain: binary, about: the playground is funded}
  gym: {domain: binary, about: the gym is funded}
  park: {domain: binary, about: the park is funded}
  bridge: {domain: binary, about: the bridge is funded}
  market: {domain: binary, about: the market is funded}
  shared: {domain: binary, about: both park and bridge are funded and share their earthworks, auxiliary: true}
maximize: 79 * library + 78 * playground + 65 * gym + 44 * park + 61 * bridge + 42 * market
constraints:
  budget: 40 * library + 20 * playground + 45 * gym + 60 * park + 50 * bridge + 30 * market - 15 * shared <= 150
  shared_earthworks: ["shared <= park", "shared <= bridge"]
  one_site: playground + gym <= 1
  market_needs_bridge: market <= bridge
  park_with_both: library + playground - 1 <= park
redundant: [shared]
optimum: 225
