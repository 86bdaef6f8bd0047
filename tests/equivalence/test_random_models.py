"""Tests verdicts on random models: equivalent rewrites, confirmed faults, enumeration and both solvers."""

import copy
from itertools import permutations, product
from random import Random

import numpy as np
import pytest

from benchmarks.mutations import EQUIVALENT_REWRITES, FAULTS, LinearModel, LinearRow, apply_rewrite, inject_fault
from pytest_optfidelity import diff


def generate_model(random, column_count, integer_share):
    """Return a random model with `column_count` columns that is feasible at one sampled point."""
    upper = [float(random.randint(1, 3)) for _ in range(column_count)]
    feasible_point = [random.randint(0, int(end)) for end in upper]
    cost = [float(random.randint(-5, 9)) for _ in upper]
    integer = [random.random() < integer_share for _ in upper]
    model = LinearModel(
        ["v"] * column_count, cost, [0.0] * column_count, upper, integer, maximize=random.random() < 0.5
    )
    for family in random.sample(["alpha", "beta", "gamma", "delta", "omega"], random.randint(1, 5)):
        terms = {
            c: float(random.choice([-3, -1, 1, 1, 2, 5]))
            for c in random.sample(range(column_count), random.randint(2, column_count))
        }
        sense = random.choice(["<=", "<=", ">=", ">=", "="])
        slack = {"<=": 1, ">=": -1, "=": 0}[sense] * random.randint(0, 3)
        model.rows.append(LinearRow(family, terms, sense, float(model.build_dense_row(terms) @ feasible_point + slack)))
    return model


@pytest.fixture(scope="module")
def compare_files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pairs")

    def diff_models(reference, candidate, random, solver="ortools"):
        (directory / "reference.lp").write_text(reference.to_lp())
        (directory / "candidate.lp").write_text(candidate.to_lp(random))
        return diff(directory / "reference.lp", directory / "candidate.lp", solver=solver)

    return diff_models


@pytest.mark.parametrize("seed", range(150))
def test_equivalent_rewrite_is_not_judged_different(compare_files, seed):
    random = Random(seed)
    model = changed = generate_model(random, random.randint(2, 8), 0.5)
    for rewrite in random.choices(EQUIVALENT_REWRITES, k=random.randint(1, 3)):
        changed = apply_rewrite(changed, rewrite, random) or changed
    assert compare_files(model, changed, random).verdict == "equivalent"


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("seed", [*range(15), 26167328])
def test_both_solvers_detect_confirmed_fault(compare_files, seed, fault):
    random, mutant = Random(seed), None
    while not mutant:
        model = generate_model(random, random.randint(3, 8), 0.5)
        # With two equal costs, a fault may be equivalent to swapping two variable names.
        model.cost = [float(cost) for cost in random.sample(range(1, 40), len(model.cost))]
        mutant = inject_fault(model, fault, random)
    verdicts = {compare_files(model, mutant[0], Random(seed), solver).verdict for solver in ("ortools", "gurobi")}
    assert verdicts == {"different"}


def enumerate_objective_values(model):
    points = product(*(range(int(end) + 1) for end in model.upper))
    sign = -1 if model.maximize else 1
    return {
        point: sign * np.dot(model.cost, point)
        for point in points
        if model.compute_violation(np.array(point, float)) < 1e-9
    }


def are_equivalent(first, second, order):
    second = {tuple(point[position] for position in order): value for point, value in second.items()}
    if first.keys() != second.keys():
        return False
    before, after = (np.array([values[point] for point in first]) for values in (first, second))
    if np.ptp(before) == 0 or np.ptp(after) == 0:
        return np.ptp(before) == np.ptp(after)
    return np.allclose((before - before.min()) / np.ptp(before), (after - after.min()) / np.ptp(after))


@pytest.mark.parametrize("change", [fault for fault in FAULTS if fault.__name__ != "change_domain"])
@pytest.mark.parametrize("seed", range(40))
def test_verdicts_on_small_integer_models_agree_with_enumeration(compare_files, seed, change):
    random = Random(seed)
    model = generate_model(random, random.randint(2, 4), 1)
    changed = copy.deepcopy(model)
    change(changed, random)
    tables = enumerate_objective_values(model), enumerate_objective_values(changed)
    is_equivalent = any(are_equivalent(*tables, order) for order in permutations(range(len(model.cost))))
    result = compare_files(model, changed, random)
    assert result.verdict in (("equivalent", "undecided") if is_equivalent else ("different", "undecided"))
