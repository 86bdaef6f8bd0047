"""Independent solvers for the problems whose data is embedded in the description."""

from itertools import product

from tests.library.solver_helpers import iterate_subsets, minimize_cost


def solve_bakery_trays():
    return max(
        19 * rolls + 34 * croissants + 47 * pies
        for rolls, croissants, pies in product(range(82 // 3 + 1), range(82 // 2 + 1), range(82 // 5 + 1))
        if 3 * rolls + 2 * croissants + 5 * pies <= 82
        and 45 + 14 * rolls + 22 * croissants + 36 * pies <= 600
        and 10 * croissants <= 3 * (rolls + croissants + pies)
        and rolls <= 4 * pies
    )


def solve_farm_plan():
    def compute_profit(cows):
        # Hectares of wheat, hectares of maize, tonnes of maize sold.
        inequalities = [([1, 1, 0], 120 - cows / 2), ([12, 9, 0], 2400 - 25 * cows)]
        return 950 * cows - minimize_cost([-520, 300, -90], inequalities, [([0, 8, -1], 3 * cows)])

    return max(map(compute_profit, range(55 + 1)))


def solve_brass_melt():
    # Kilograms of each metal that are poured for a kilogram of scrap, of copper and of zinc.
    copper, zinc, lead = [0.6, 1, 0], [0.35 * 4 / 5, 0, 4 / 5], [0.05, 0, 0]
    inequalities = [([-kg for kg in copper], -0.64 * 900), ([-kg for kg in zinc], -0.3 * 900), (lead, 0.02 * 900)]
    return minimize_cost([3, 9, 4], inequalities, [(list(map(sum, zip(copper, zinc, lead, strict=True))), 900)])


def solve_town_projects():
    def is_feasible(funded):
        library, playground, gym, park, bridge, market = funded
        return (
            funded @ [40, 20, 45, 60, 50, 30] - (15 if park and bridge else 0) <= 150
            and not (playground and gym)
            and (bridge or not market)
            and (park or not (library and playground))
        )

    return max(funded @ [79, 78, 65, 44, 61, 42] for funded in iterate_subsets(6) if is_feasible(funded))


def solve_resin_purchase():
    # All price breakpoints are integers, so an integer optimum exists.
    return min(
        620 * min(arden, 30) + 460 * max(arden - 30, 0) + 490 * brook + (480 * calder + 1300 if calder else 0)
        for arden, brook in product(range(70 + 1), [0, *range(45, 60 + 1)])
        if 0 <= (calder := 100 - arden - brook) <= 20
    )


SOLVERS = [solve_bakery_trays, solve_farm_plan, solve_brass_melt, solve_town_projects, solve_resin_purchase]
