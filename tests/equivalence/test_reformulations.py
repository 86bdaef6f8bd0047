"""Tests answers that use different auxiliary variables from the reference, or that restate its decision variables."""

from itertools import combinations
from random import Random

import pytest
import yaml

from benchmarks.brute_force import check_seed
from benchmarks.reformulation_accuracy import (
    DEFAULT_DIRECTORY,
    classify_result,
    list_faults,
    load_cached_spec,
    read_cases,
)
from pytest_optfidelity import load_spec, score
from pytest_optfidelity.equivalence.proof import decision_procedure

# Its `w = 0` rows are substituted into the capacity rows, so the finding names those.
MISATTRIBUTED = {"facility_lookahead"}
BAKERY = """
description: Bake bread and cake for the most profit.
variables:
  bread: {domain: continuous, about: loaves of bread}
  cake: {domain: continuous, about: cakes}
maximize: 3 * bread + 5 * cake
constraints:
  oven: bread + 2 * cake <= 4000
  flour: 3 * bread + cake <= 6000
  nonnegative: [bread >= 0, cake >= 0]
"""
SCRIPT = """```python
import gurobipy as gp
m = gp.Model()
bread = m.addVar(name="bread")  # {description}
cake = m.addVar(name="cake")  # cakes
m.setObjective({objective}, gp.GRB.MAXIMIZE)
m.addConstr({oven})
m.addConstr({flour})
m.optimize()
```"""


def score_file(problem, name):
    answer = (DEFAULT_DIRECTORY / f"answers/{problem}/{name}.md").read_text("utf-8")
    return score(load_cached_spec(DEFAULT_DIRECTORY / f"specs/{problem}.yaml"), answer)


@pytest.mark.parametrize("case", read_cases(DEFAULT_DIRECTORY), ids=lambda case: case["answer"].stem)
def test_reformulation_is_proved_or_fault_is_reported(case):
    result = score(load_cached_spec(case["spec"]), case["answer"].read_text("utf-8"))
    expected = "fault not named" if case["answer"].stem in MISATTRIBUTED else "fault named"
    assert classify_result(case, result) == ("equivalent" if case["equivalent"] else expected), result
    assert result.proved


@pytest.fixture(scope="module")
def tour_spec(tmp_path_factory):
    document, random = yaml.safe_load((DEFAULT_DIRECTORY / "specs/tsp.yaml").read_text("utf-8")), Random(0)
    distances = [[random.randint(5, 60) * (i != j) for j in range(8)] for i in range(8)]
    path = tmp_path_factory.mktemp("tour") / "tour.yaml"
    path.write_text(yaml.safe_dump(document | {"instances": [{"data": {"N": 8, "dist": distances}}]}, sort_keys=False))
    return load_spec(path)


def write_subtour_answer(dropped_subset):
    answer = (DEFAULT_DIRECTORY / "answers/tsp/dfj_one_row.md").read_text("utf-8")
    return answer.replace("(2, 3, 4)", repr(dropped_subset))


def test_eight_city_subtour_model_is_proved_equivalent_to_mtz(tour_spec):
    result = score(tour_spec, write_subtour_answer(None))
    assert (result.verdict, list_faults(result)) == ("equivalent", [])


@pytest.mark.parametrize("size", [2, 4, 6])
def test_eight_city_model_without_one_subtour_row_is_different(tour_spec, size):
    subset = Random(size).choice(list(combinations(range(1, 8), size)))
    result = score(tour_spec, write_subtour_answer(subset))
    assert (result.verdict, list_faults(result)) == ("different", [("altered", "subtour")])
    arcs = [name for name, value in result.witness.points[0].items() if value]
    assert sum(f"travel[{i + 1},{j + 1}]" in arcs for i in subset for j in subset) == size


def test_missing_proof_returns_undecided(monkeypatch):
    monkeypatch.setattr(decision_procedure, "prove_containment", lambda *_: False)
    result = score_file("minimax", "split")
    assert (result.verdict, result.proved, result.undecided_cause, result.reward) == (
        "undecided",
        False,
        "no_proof",
        None,
    )


def test_witness_text_lists_nonzero_decisions_of_its_point():
    witness = score_file("tsp", "scf_one_arc").witness
    assert "all 0" not in witness.message
    for assignment in witness.message.removeprefix("the reference allows ").split(";")[0].split(", "):
        name, value = assignment.removesuffix(" (the rest 0)").split(" = ")
        assert witness.points[0][name] == float(value)


def test_symmetry_breaking_keeps_optimum():
    result = score_file("bin_packing", "sym_items")
    assert (result.verdict, result.keeps_optimum) == ("different", True)


@pytest.mark.parametrize(
    ("description", "objective", "oven", "flour", "verdict"),
    [
        (
            "thousands of loaves",
            "3000 * bread + 5 * cake",
            "1000 * bread + 2 * cake <= 4000",
            "3000 * bread + cake <= 6000",
            "equivalent",
        ),
        (
            "thousands of loaves",
            "3000 * bread + 5 * cake",
            "1000 * bread + 2 * cake <= 4100",
            "3000 * bread + cake <= 6000",
            "different",
        ),
        # Scaling both variables and the objective would absorb the two wrong limits.
        (
            "batches of loaves",
            "3 * bread + 5 * cake",
            "bread + 2 * cake <= 6000",
            "3 * bread + cake <= 9000",
            "different",
        ),
        ("loaves", "6 * bread + 5 * cake", "2 * bread + 2 * cake <= 4000", "3 * bread + cake <= 6000", "different"),
    ],
)
def test_unit_conversion_is_applied_without_hiding_faults(tmp_path, description, objective, oven, flour, verdict):
    (tmp_path / "bakery.yaml").write_text(BAKERY)
    answer = SCRIPT.format(description=description, objective=objective, oven=oven, flour=flour)
    assert score(load_spec(tmp_path / "bakery.yaml"), answer).verdict == verdict


def test_value_witness_avoids_solver_noise_at_discontinuity():
    # The answer's optimum has apples = 1 + 3e-9, and an integer auxiliary changes its range at apples = 1.
    assert check_seed(10566) == "different"


@pytest.mark.parametrize("first_seed", range(0, 120, 20))
def test_verdicts_agree_with_brute_force(first_seed):
    assert {check_seed(seed) for seed in range(first_seed, first_seed + 20)} == {"equivalent", "different"}
