"""Tests the documented metric examples, and the RMSE formulas against independently computed values."""

import math

import numpy as np
import pytest

from pytest_optfidelity import load_spec, score
from tests.support.cases import TESTS, get_finding_keys, load_case_spec

SHUTTLE = """
Let v be the number of vans and c the number of coaches.
Minimize {objective}
Subject to
{seats}
v + c <= 30
c <= 0.4(v + c)
v, c >= 0 and integer
"""


def score_shuttle_answer(objective="90v + 260c", seats="12v + 40c >= 500"):
    return score(load_case_spec("festival_shuttle"), SHUTTLE.format(objective=objective, seats=seats))


def get_shuttle_sample_points():
    reference = load_case_spec("festival_shuttle").references[0]
    return [dict(zip(reference.model.names, point, strict=True)) for point in reference.sample_points.T]


def compute_root_mean_square(values):
    return math.sqrt(sum(value**2 for value in values) / len(values))


@pytest.mark.parametrize(
    ("problem", "answer", "precision", "recall", "verdict"),
    [
        ("knapsack", "a10", 2 / 3, 1, "equivalent"),
        ("diet", "a06", 1, 4 / 5, "equivalent"),
        ("aircraft_assignment", "a09", 2 / 3, 2 / 3, "different"),
        ("aircraft_landing", "a09", 1, 5 / 8, "different"),
    ],
)
def test_documented_example_has_expected_metrics(problem, answer, precision, recall, verdict):
    result = score(load_case_spec(problem), (TESTS / f"cases/answers/{problem}/{answer}.md").read_text("utf-8"))
    measured = [result.metrics[name] for name in ("cons_precision", "cons_recall", "optimality_gap")]
    assert (result.verdict, measured) == (verdict, pytest.approx([precision, recall, 0]))


def test_sample_points_are_integers_within_implied_bounds():
    points = get_shuttle_sample_points()
    assert len(points) == 100
    assert all(value % 1 == 0 and 0 <= value <= 30 for point in points for value in point.values())
    assert len({tuple(point.values()) for point in points}) > 50


def test_objective_rmse_is_computed_over_sample_points():
    errors = [(90 - 100) * point["vans"] + (260 - 250) * point["coaches"] for point in get_shuttle_sample_points()]
    assert score_shuttle_answer(objective="100v + 250c").metrics["obj_rmse"] == pytest.approx(
        compute_root_mean_square(errors)
    )


def test_constraint_rmse_pools_matched_rows_in_reference_scale():
    # A quarter of `12v + 44c >= 500`: two of its three numbers give the ratio.
    result = score_shuttle_answer(seats="3v + 11c >= 125")
    errors = [(40 - 44) * point["coaches"] for point in get_shuttle_sample_points()]
    four_other_rows = [0] * 400
    assert result.metrics["cons_rmse"] == pytest.approx(compute_root_mean_square(errors + four_other_rows))
    assert ("altered", "seats") in get_finding_keys(result)


def test_row_scale_tie_selects_ratio_nearest_one():
    ratio = 13 / 12
    errors = [
        (12 - 13 / ratio) * p["vans"] + (40 - 80 / ratio) * p["coaches"] - (500 - 1500 / ratio)
        for p in get_shuttle_sample_points()
    ]
    assert score_shuttle_answer(seats="13v + 80c >= 1500").metrics["cons_rmse"] == pytest.approx(
        compute_root_mean_square(errors) / 5**0.5
    )


def test_optimum_rmse_is_computed_over_all_instances():
    answer = "max sum(value[i] * x[i] for i in I)\ns.t. sum(weight[i] * x[i] for i in I) <= 2 * capacity\nx[i] in {0,1}"
    gaps = []
    for data, reference in zip(
        load_case_spec("knapsack").problem.instances, load_case_spec("knapsack").references, strict=True
    ):
        value, weight, capacity = (data.values[name] for name in ("value", "weight", "capacity"))
        packings = (np.array(packing) for packing in np.ndindex(*[2] * len(value)))
        gaps.append(max(value @ x for x in packings if weight @ x <= 2 * capacity) - reference.optimum)
    result = score(load_case_spec("knapsack"), answer)
    assert result.metrics["optimum_rmse"] == pytest.approx(compute_root_mean_square(gaps))
    assert result.metrics["optimality_gap"] == pytest.approx(gaps[0] / 220)
    assert result.instances_judged == 4


def test_objective_factor_and_shift_affect_only_objective_value():
    result = score_shuttle_answer(objective="9v + 26c + 7")
    assert (result.verdict, result.objective_value) == ("equivalent", 350)
    assert [result.metrics[name] for name in ("optimality_gap", "obj_rmse", "optimum_rmse")] == [0, 0, 0]
    assert get_finding_keys(result) == {("objective", "objective")}


def test_infeasible_answer_has_null_gap_and_infeasible_status():
    result = score_shuttle_answer(seats="12v + 40c >= 5000")
    assert (result.verdict, result.status, result.metrics["optimality_gap"]) == ("different", "infeasible", None)


def test_unreadable_answer_has_only_null_metrics():
    result = score(load_case_spec("knapsack"), "I cannot help with that.")
    assert (result.verdict, set(result.metrics.values())) == ("unreadable", {None})


def test_optimum_correct_and_reward_rank_verdicts():
    right, same_optimum = score_shuttle_answer(), score_shuttle_answer(seats="12v + 40c >= 500\nv + c <= 29")
    wrong, unreadable = score_shuttle_answer(seats="12v + 40c >= 600"), score_shuttle_answer(objective="?")
    results = right, same_optimum, wrong, unreadable
    assert [result.optimum_correct for result in results] == [True, True, False, False]
    assert 1 == right.reward > same_optimum.reward > wrong.reward > unreadable.reward == 0


def test_duplicate_constraints_do_not_increase_reward():
    baseline = score_shuttle_answer(seats="12v + 40c >= 600")
    padded = score_shuttle_answer(seats="12v + 40c >= 600\nv + c <= 30\n2v + 2c <= 60\nv + c <= 99")
    assert padded.reward <= baseline.reward


def test_infeasible_answer_to_infeasible_problem_has_correct_optimum(tmp_path):
    (tmp_path / "spec.yaml").write_text(
        "description: Impossible.\nvariables: {x: {domain: continuous}}\nminimize: x\n"
        "constraints: {low: x >= 2, high: x <= 1}\noptimum: infeasible\n"
    )
    result = score(load_spec(tmp_path / "spec.yaml"), "Minimize\n x\nSubject To\n x >= 2\n x <= 1\nEnd\n")
    assert (result.status, result.optimum_correct) == ("infeasible", True)
