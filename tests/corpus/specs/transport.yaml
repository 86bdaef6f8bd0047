title: Cement transport
difficulty: easy
description: |
  A cement company ships from its plants to its markets. Any plant can ship to any market, in any fractional number
  of tonnes but never a negative one, at a cost per tonne that depends on the plant and the market. A plant cannot
  ship more than its supply, and need not ship all of it. Each market must receive at least its demand; receiving
  more is allowed. Find the shipments with the lowest total cost.
sets:
  P: plants
  M: markets
parameters:
  supply[P]: tonnes available at the plant
  demand[M]: tonnes that the market needs
  cost[P,M]: cost of shipping one tonne from the plant to the market
variables:
  ship[P,M]: {domain: continuous, about: tonnes shipped from the plant to the market}
minimize: sum(cost[p,m] * ship[p,m] for p in P for m in M)
constraints:
  supply: sum(ship[p,m] for m in M) <= supply[p] for p in P
  demand: sum(ship[p,m] for p in P) >= demand[m] for m in M
  nonnegative: ship[p,m] >= 0 for p in P for m in M
instances:
  - data:
      P: [Leeds, Derby]
      M: [York, Hull, Bath]
      supply: [120, 150]
      demand: [80, 70, 90]
      cost: [[4, 6, 9], [7, 5, 3]]
  - data:
      P: [Lyon, Metz, Nantes]
      M: [Paris, Lille]
      supply: [60, 45, 80]
      demand: [95, 55]
      cost: [[8, 11], [5, 4], [7, 10]]
  - data:
      P: [Graz, Linz, Wels]
      M: [Vienna, Brno, Munich, Zagreb]
      supply: [70, 90, 40]
      demand: [65, 30, 50, 35]
      cost: [[5, 9, 12, 4], [6, 7, 8, 13], [7, 10, 3, 11]]
