"""Verdicts on tiny random models with auxiliary variables, checked against brute-force enumeration.

    python -m benchmarks.brute_force [--count N] [--first-seed N]

The enumeration shares no code with the product. Each model has integer auxiliaries and at most one continuous one,
whose best value has a closed form. Continuous decisions are checked on a grid, and at each reported witness.
"""

import argparse
import copy
import math
from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import product
from random import Random
from unittest.mock import patch

import numpy as np

from pytest_optfidelity.equivalence.instance import judge_instance
from pytest_optfidelity.equivalence.proof import decision_procedure
from pytest_optfidelity.equivalence.reference import Reference
from pytest_optfidelity.ir.linear_expression import CONSTANT, Comparison
from pytest_optfidelity.ir.model_builder import ModelBuilder
from pytest_optfidelity.ir.sparse_model import Column, Domain, Source
from pytest_optfidelity.solvers.solver import Solver

DECISION_NAMES = ("apples", "bricks", "candles")
COEFFICIENTS = (-3, -2, -1, -1, 1, 1, 2, 3)


@dataclass
class Variable:
    lower: float
    upper: float
    is_integer: bool


@dataclass
class TinyModel:
    """A model that minimizes `cost` subject to `row <= 0` for each of `rows`.

    The key None maps to the constant term.
    """

    variables: dict
    rows: list
    cost: dict

    def substitute_variable(self, name, expression):
        for terms in [*self.rows, self.cost]:
            coefficient = terms.pop(name, 0)
            for key, value in expression.items() if coefficient else ():
                terms[key] = terms.get(key, 0) + coefficient * value
        del self.variables[name]

    def build_sparse_model(self):
        builder, columns = ModelBuilder(), {None: CONSTANT}
        for name, variable in self.variables.items():
            column = Column(name, is_auxiliary=name not in DECISION_NAMES)
            columns[name] = builder.add_column(column, Domain(variable.is_integer))
        bounds = [{name: 1, None: -item.upper} for name, item in self.variables.items()]
        bounds += [{name: -1, None: item.lower} for name, item in self.variables.items()]
        for number, terms in enumerate([*self.rows, *bounds]):
            expression = {columns[key]: float(value) for key, value in terms.items()}
            builder.add_constraint(Comparison(expression, "<="), Source(f"row{number}"))
        return builder.build_model({columns[key]: float(v) for key, v in self.cost.items()}, False, Source("objective"))

    def evaluate_decisions(self, decisions):
        """Return the minimum cost at `decisions`, or inf if they are infeasible."""
        for name, value in decisions.items():
            variable = self.variables[name]
            if not variable.lower - 1e-7 <= value <= variable.upper + 1e-7 or (variable.is_integer and value % 1):
                return math.inf
        auxiliaries = {name: item for name, item in self.variables.items() if name not in decisions}
        ranges = {name: range(item.lower, item.upper + 1) for name, item in auxiliaries.items() if item.is_integer}
        free = next((name for name in auxiliaries if name not in ranges), "")
        best = math.inf
        for values in product(*ranges.values()):
            point = {None: 1, free: 0} | decisions | dict(zip(ranges, values, strict=True))
            lower, upper = (auxiliaries[free].lower, auxiliaries[free].upper) if free else (0, 0)
            for row in self.rows:
                activity, coefficient = sum(value * point[key] for key, value in row.items()), row.get(free, 0)
                if coefficient > 0:
                    upper = min(upper, -activity / coefficient)
                elif coefficient < 0:
                    lower = max(lower, -activity / coefficient)
                elif activity > 1e-7:
                    lower = math.inf
            if lower <= upper + 1e-7:
                point[free] = lower if self.cost.get(free, 0) > 0 else upper
                best = min(best, sum(value * point[key] for key, value in self.cost.items()))
        return best


def generate_model(random):
    """Return a model drawn from `random` that is feasible at one sampled point."""
    is_integer = random.random() < 0.6
    names = DECISION_NAMES[: random.randint(2, 3)]
    variables = {name: Variable(0, random.randint(1, 3), is_integer or random.random() < 0.3) for name in names}
    variables |= {f"u{number}": Variable(0, random.randint(1, 2), True) for number in range(random.randint(0, 2))}
    if len(variables) == len(names) or random.random() < 0.6:
        variables["t"] = Variable(random.choice([0, -2]), random.randint(2, 6), False)
    point, rows = {name: random.randint(0, item.upper) for name, item in variables.items()}, []
    for _ in range(random.randint(2, 5)):
        row = {name: random.choice(COEFFICIENTS) for name in random.sample(list(variables), random.randint(2, 3))}
        rows.append(row | {None: -sum(value * point[name] for name, value in row.items()) - random.randint(0, 2)})
    return TinyModel(variables, rows, {name: random.choice([0, 0, *COEFFICIENTS]) for name in variables})


def reformulate_model(model, random):
    """Return `model` with each auxiliary variable reflected, scaled and shifted, or encoded as a sum of binaries."""
    for name, variable in [item for item in model.variables.items() if item[0] not in DECISION_NAMES]:
        choice, size = random.randrange(4), variable.upper - variable.lower
        if choice == 1:
            model.variables[f"r{name}"] = Variable(0, size, variable.is_integer)
            model.substitute_variable(name, {f"r{name}": -1, None: variable.upper})
        elif choice >= 2 and variable.is_integer:
            parts = {f"{letter}{name}": Variable(0, 1, True) for letter in "pq"[:size]}
            model.variables |= parts
            model.substitute_variable(name, dict.fromkeys(parts, 1))
        elif choice >= 2:
            model.variables["s"] = Variable(0, 3 * size, False)
            model.substitute_variable(name, {"s": 1 / 3, None: variable.lower})
    if random.random() < 0.3:
        factor = random.choice([2, 0.1])
        model.cost = {key: factor * value for key, value in model.cost.items()}


def mutate_model(model, random):
    row, name = random.choice(model.rows), random.choice(list(model.variables))
    match random.randrange(6):
        case 0:
            model.rows.remove(row)
        case 1:
            row[None] += random.choice([-1, 1, 0.25])
        case 2:
            row[name] = row.get(name, 0) + random.choice([-1, 1])
        case 3:
            model.cost[name] = model.cost.get(name, 0) + random.choice([-1, 1])
        case 4:
            model.variables[name].upper += random.choice([-1, 1])
        case 5 if name in DECISION_NAMES:
            model.variables[name].is_integer ^= True


def have_equal_values(reference, answer, points):
    """Return whether `reference` and `answer` agree on `points`, up to a positive objective factor and a shift."""
    expected, actual = (
        np.array([model.evaluate_decisions(point) for point in points]) for model in (reference, answer)
    )
    if (np.isinf(expected) != np.isinf(actual)).any():
        return False
    expected, actual = expected[np.isfinite(expected)], actual[np.isfinite(actual)]
    if not len(expected) or min(np.ptp(expected), np.ptp(actual)) < 1e-7:
        return not len(expected) or max(np.ptp(expected), np.ptp(actual)) < 1e-7
    return np.allclose(
        (expected - expected.min()) / np.ptp(expected), (actual - actual.min()) / np.ptp(actual), 0, 1e-7
    )


def check_seed(seed):
    """Return the verdict for the pair of models that `seed` generates, or `wrong` if brute force refutes it."""
    random = Random(seed)
    reference = generate_model(random)
    answer = copy.deepcopy(reference)
    reformulate_model(answer, random)
    if random.random() < 0.7:
        mutate_model(answer, random)
    solver, models = Solver(), (reference.build_sparse_model(), answer.build_sparse_model())
    # For every third seed, disable enumeration so that the quantified proof is exercised.
    with (
        patch.object(decision_procedure, "compare_by_enumeration", return_value=False)
        if seed % 3 == 0
        else nullcontext()
    ):
        solved_reference = Reference(models[0], solver.solve_model(models[0]))
        result = judge_instance(solved_reference, models[1], solver.solve_model(models[1]), solver, seed % 10 == 0)
    names = [name for name in DECISION_NAMES if name in reference.variables]
    steps = [1 if all(model.variables[name].is_integer for model in (reference, answer)) else 0.5 for name in names]
    grid = product(*(np.arange(0, 4.1, step).tolist() for step in steps))
    points = result.witness.points if result.witness else [dict(zip(names, values, strict=True)) for values in grid]
    if result.verdict != "undecided" and have_equal_values(reference, answer, points) != (
        result.verdict == "equivalent"
    ):
        return "wrong"
    return str(result.verdict)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    counts = Counter()
    for seed in range(options.first_seed, options.first_seed + options.count):
        counts[outcome := check_seed(seed)] += 1
        if outcome in ("wrong", "undecided"):
            print(f"seed {seed}: {outcome}", flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main()
