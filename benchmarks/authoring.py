"""Input generators for `check` and `import`. Each writes its files, and returns a job name and CLI arguments."""

import json

from benchmarks.support import write_knapsacks

TRANSPORT = """\
description: Ship.
sets: {P: plants, M: markets}
parameters: {"cost[P,M]": cost of a unit, "supply[P]": units available, "demand[M]": units needed}
variables: {"x[P,M]": {domain: continuous, about: units shipped}}
minimize: sum(cost[p,m] * x[p,m] for p in P for m in M)
constraints:
  supply: sum(x[p,m] for m in M) <= supply[p] for p in P
  demand: sum(x[p,m] for p in P) >= demand[m] for m in M
  nonnegative: x[p,m] >= 0 for p in P for m in M
instances:
  - data: {P: costs.csv, M: {table: costs.csv, column: market}, cost: costs.csv,
           supply: {default: SUPPLY}, demand: {default: 10}}
"""


def write_knapsack_specs(directory, scale, rng):
    write_knapsacks(directory, 25 * scale, rng.random())
    return "check 25 specs", ["check"]


def write_transport_spec(directory, scale, rng):
    market_count = 50 * scale
    rows = [f"P{plant},M{market},{rng.uniform(1, 99):.2f}" for plant in range(20) for market in range(market_count)]
    (directory / "costs.csv").write_text("\n".join(["plant,market,cost", *rows]))
    (directory / "transport.yaml").write_text(TRANSPORT.replace("SUPPLY", str(market_count)))
    return "check a spec of 1,000 variables, from a table", ["check", "transport.yaml"]


def write_word_problems(directory, scale, rng):
    def make_record():
        van_cost, truck_cost, limit = (str(rng.randint(2, 99) * size) for size in (1, 1, 50))
        budget = {
            "type": "linear",
            "terms": {"van": van_cost, "truck": truck_cost},
            "limit": limit,
            "operator": "LESS_OR_EQUAL",
        }
        share = {"type": "ratio", "var": "van", "limit": "a third", "operator": "GREATER_OR_EQUAL"}
        return {
            "document": f"Vans cost {van_cost} and trucks {truck_cost}, of {limit}. A third or more are vans.",
            "vars": ["vans", "trucks"],
            "obj_declaration": {"type": "objvar", "direction": "maximize", "vars": ["vans", "trucks"]},
            "const_declarations": [budget, share],
        }

    (directory / "fleet.jsonl").write_text("\n".join(json.dumps({n: make_record()}) for n in range(40 * scale)))
    return "import 40 word problems", ["import", "fleet.jsonl"]


def write_model_file(directory, scale, rng):
    column_count = 2000 * scale
    costs = " + ".join(f"{rng.randint(1, 99)} x{column}" for column in range(column_count))
    rows = [
        f" cover_{row}: x{row} + x{(row + 1) % column_count} + x{(row + 7) % column_count} >= 1"
        for row in range(column_count)
    ]
    (directory / "cover.lp").write_text("\n".join(["Minimize", f" {costs}", "Subject To", *rows, "End", ""]))
    return "import an LP file of 2,000 rows", ["import", "cover.lp", "--description", "Cover."]
