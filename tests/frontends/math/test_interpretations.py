"""Tests how ambiguity, assumptions, spans and reader failures reach the result."""

import pytest

from pytest_optfidelity import UnreadableAnswer, read_answer, score
from pytest_optfidelity.frontends.math import reader
from tests.support.cases import load_case_spec

KNAPSACK = "max sum_i value_i x_i\ns.t.\nsum_i weight_i x_i <= capacity\nx_i in {0,1} for all i\n"


def score_knapsack(answer):
    return score(load_case_spec("knapsack"), answer)


@pytest.mark.parametrize(
    ("answer", "expected_verdict"),
    [
        (KNAPSACK + "Optional: x_1 <= 1", "equivalent"),
        (KNAPSACK + "Optional: x_1 + x_2 <= 1", "undecided"),
        (KNAPSACK.replace("max", "min") + "Optional: x_1 + x_2 <= 1", "different"),
    ],
)
def test_verdict_requires_agreement_of_all_interpretations(answer, expected_verdict):
    assert score_knapsack(answer).verdict == expected_verdict


def test_read_answer_raises_error_if_interpretations_differ():
    with pytest.raises(UnreadableAnswer, match="interpretations differ") as error:
        read_answer("max 3x + 2y\ns.t.\nx + y <= 4\nOptional: x <= 3")
    assert error.value.line == 4


def test_inferred_binding_is_listed_as_assumption():
    answer = "Parameters:\n- v_i: value of item i\n\n" + KNAPSACK.replace("value_i", "v_i")
    assumptions = {(assumption.line, assumption.text) for assumption in score_knapsack(answer).assumptions}
    assert any(text == "`v` is the spec's parameter `value`" for _, text in assumptions)


def test_spans_have_offsets_and_dispositions():
    answer = KNAPSACK + "\n## Solution\nx_1 = 0, x_2 = 1, x_3 = 1"
    dispositions = {answer[span.start : span.end]: span.disposition for span in score_knapsack(answer).spans}
    assert dispositions["sum_i weight_i x_i <= capacity"] == "consumed"
    assert dispositions["x_1 = 0, x_2 = 1, x_3 = 1"] == "ignored"


@pytest.mark.parametrize(
    ("line", "expected_verdict"),
    [("x_1 + x_2 <=", "unreadable"), ("sqrt(x_1) <= 1", "undecided"), ("a" * 200_000, "undecided")],
    ids=["syntax error", "nonlinear function", "size limit"],
)
def test_only_answer_faults_are_unreadable(line, expected_verdict):
    assert score_knapsack(KNAPSACK + line).verdict == expected_verdict


def test_internal_error_is_undecided(monkeypatch):
    def raise_key_error(*_):
        raise KeyError("defect")

    monkeypatch.setattr(reader, "build_blocks", raise_key_error)
    assert score_knapsack(KNAPSACK).verdict == "undecided"


@pytest.mark.parametrize(
    "answer",
    [
        "| Variable | Cost |\n|-|-|\n| $x_1$ | 2 |\n| $x_2$ | 3 |\n\nmin 2x_1 + 3x_2\ns.t.\n0 <= x_i <= U_i, i = 1, 2",
        "min x + y\ns.t.\n1. Demand:\n$$x + y >= 1$$\n2. Bounds (not numerically given):\n$$L <= x <= U$$",
        "min O\ns.t.\nO + x >= 4\nx, O >= 0\nO <= O_{max}\n0 <= O <= O_{max}",
        "A load of 200 is impossible with $y <= 10$.\n\nmin x + y\ns.t.\nx + y >= 200\nx, y >= 0",
    ],
    ids=["table matches by shape only", "undefined bounds", "undefined maximum", "formula in predicate"],
)
def test_model_is_withheld_instead_of_guessed(answer):
    with pytest.raises(UnreadableAnswer):
        read_answer(answer)


def test_explained_binary_values_are_not_constraints():
    model = "max 3x - 4y\ns.t.\nx - 2y <= 4\ny in {0, 1}"
    explanation = "* $y = 1$ → the machine is repaired\n* $y = 0$ → no repair is made\n\n"
    assert read_answer(explanation + model).model.row_count == read_answer(model).model.row_count


def test_condition_in_description_of_output_does_not_fix_variable():
    answer = r"""Let $x_i \in \{0, 1\}$ be 1 if item $i$ is packed.
$$\max \sum_i value_i x_i$$
Constraints:
$$\sum_i weight_i x_i \le capacity$$

## Output Variables
- $chosen_k$: The index of an item $i$ that is packed, such that $x_i = 1$.
"""
    assert score_knapsack(answer).verdict in ("equivalent", "undecided")
