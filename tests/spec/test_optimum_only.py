"""Tests specs that have a description and an optimum, but no reference model."""

import pytest

from pytest_optfidelity import SpecError, read_answer, score
from pytest_optfidelity.cli import main

SPEC = "description: Sell chairs at 10 each. Each takes 3 of the 20 boards.\noptimum: %s\n"
INSTANCES = """\
description: Use up the boards.
parameters: {boards: boards in stock}
instances: [{data: {boards: 4}, optimum: 4}, {data: {boards: 9}, optimum: 9}]
"""


def make_answer(*rows, objective="max 10 x"):
    return "\n".join([objective, "s.t.", *rows, "x >= 0"])


@pytest.mark.parametrize(
    ("optimum", "answer", "verdict"),
    [
        ("66.67", make_answer("3 x <= 20"), "undecided"),
        ("66.6666667", make_answer("3 x <= 20"), "undecided"),
        ("66.67", make_answer("3 x <= 20", objective="min -10 x"), "undecided"),
        ("66.60", make_answer("3 x <= 20"), "different"),
        ("60", make_answer("3 x <= 20"), "different"),
        ("60", make_answer("3 x >= 20"), "different"),
        ("60", make_answer("3 x <= -1"), "different"),
        ("infeasible", make_answer("3 x <= -1"), "undecided"),
        ("infeasible", make_answer("3 x <= 20"), "different"),
    ],
)
def test_optimum_is_compared_to_written_precision(load_text, optimum, answer, verdict):
    result = score(load_text(SPEC % optimum), answer)
    assert (result.verdict, result.optimum_correct) == (verdict, verdict == "undecided")
    assert result.undecided_cause == ("no_reference" if verdict == "undecided" else None)


def test_wrong_optimum_reports_both_values_and_gap(load_text):
    result = score(load_text(SPEC % 50), make_answer("3 x <= 18"))
    assert result.findings[0].message == "the answer's optimum is 60, and the spec's is 50"
    assert result.metrics["optimality_gap"] == pytest.approx(0.2)


def test_hidden_instance_optimum_is_checked(load_text):
    spec = load_text(INSTANCES)
    answers = [make_answer(*rows, objective="max x") for rows in (["x <= boards"], ["x <= boards", "x <= 5"])]
    assert [score(spec, answer).instance_verdicts for answer in answers] == [
        ("undecided", "undecided"),
        ("undecided", "different"),
    ]


def test_read_answer_and_check_accept_spec_without_reference(load_text, capsys):
    spec = load_text(SPEC % 60)
    assert read_answer(make_answer("3 x <= 18"), spec=spec).model.column_count == 1
    assert main(["check", str(spec.path)]) == 0
    assert "only an answer's optimum is checked" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("description: Sell.\n", "a `reference` file, or an `optimum`"),
        (SPEC % 60 + "maximize: 10 * x\n", "a spec requires `variables`"),
        (INSTANCES.replace(", optimum: 9", ""), "requires an `optimum` for each instance"),
        (INSTANCES + "random: {data: {boards: {between: [1, 9]}}}\n", "`random` requires a reference"),
    ],
)
def test_incomplete_spec_reports_cause(load_text, text, message):
    with pytest.raises(SpecError, match=message):
        load_text(text)
