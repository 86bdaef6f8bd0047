import pytest

from pytest_optfidelity import SpecError, score
from pytest_optfidelity.authoring.spec_checker import check_spec
from pytest_optfidelity.solvers.solver import Solver

SPEC = """\
description: Make chairs and tables from 40 boards, 3 for a chair and 7 for a table, with a table for every 4 chairs.
variables:
  chairs: {domain: integer, about: chairs made}
  tables: {domain: integer, about: tables made}
maximize: 5 * chairs + 9 * tables
constraints:
  boards: 3 * chairs + 7 * tables <= 40
  sets: chairs <= 4 * tables
  nonnegative: chairs >= 0
alternatives:
  exact_sets:
    constraints: {sets: chairs == 4 * tables}
    redundant: chairs
"""
LIMITS = """\
description: Most.
parameters: {left: the left limit, right: the right limit}
variables: {x: {domain: continuous, about: amount}}
maximize: x
constraints: {top: x <= left}
alternatives: {other: {constraints: {top: x <= right}}}
instances: [{data: {left: 2, right: 3}}, {data: {left: 5, right: 4}}]
"""


def make_answer(*rows, kind="integer"):
    return "\n".join(["max 5 chairs + 9 tables", "s.t.", *rows, "chairs >= 0", f"chairs, tables {kind}"])


@pytest.mark.parametrize(
    ("rows", "verdict", "model_name"),
    [
        (["3 chairs + 7 tables <= 40", "chairs <= 4 tables"], "equivalent", "the main reference"),
        (["3 chairs + 7 tables <= 40", "chairs = 4 tables"], "equivalent", "the alternative `exact_sets`"),
        (["3 chairs + 7 tables <= 60", "chairs = 4 tables"], "different", "the alternative `exact_sets`"),
        (["3 chairs + 7 tables <= 60", "chairs <= 4 tables"], "different", "the main reference"),
    ],
)
def test_answer_is_judged_against_closest_alternative(load_text, rows, verdict, model_name):
    result = score(load_text(SPEC), make_answer(*rows))
    assert result.verdict == verdict
    assert model_name in result.notes[-1]
    assert [finding.component for finding in result.findings] == ["boards"] * (verdict == "different")


def test_alternative_drops_family_and_changes_domain(load_text):
    extra_yaml = (
        "  loose:\n    without: sets\n    variables: {chairs: {domain: continuous}, tables: {domain: continuous}}\n"
    )
    spec = load_text(SPEC + extra_yaml + "    constraints: {some: tables >= 0}\n")
    result = score(spec, make_answer("3 chairs + 7 tables <= 40", "tables >= 0", kind="continuous"))
    assert (result.verdict, spec.accepted[2].variables[0].description) == ("equivalent", "chairs made")


def test_complete_alternative_does_not_inherit_from_reference(load_text, tmp_path):
    (tmp_path / "other.lp").write_text("Max\n 2 a\nSubject To\n top: a <= 3\nEnd\n")
    complete_alternative = (
        "  whole:\n    variables: {n: {domain: integer}}\n    maximize: 29 * n\n    constraints: {b: 19 * n <= 40}\n"
    )
    spec = load_text(f"{SPEC}{complete_alternative}  file: {{reference: other.lp}}\n")
    assert [item.references[0].optimum for item in spec.accepted] == pytest.approx([58, 58, 58, 6])


def test_answer_must_match_same_alternative_on_all_instances(load_text):
    spec = load_text(LIMITS)
    verdicts = [score(spec, f"max x\ns.t.\n{rows}").verdict for rows in ("x <= right", "x <= left\nx <= right")]
    assert verdicts == ["equivalent", "different"]


def test_check_accepts_mutation_that_equals_alternative(load_text):
    without = SPEC.replace("chairs >= 0", "[chairs >= 0, tables >= 0]") + "  free: {without: sets}\n"
    assert [check_spec(load_text(text).path, Solver()).faults for text in (without, LIMITS)] == [[], []]


def test_check_mutates_families_of_each_alternative(load_text):
    (fault,) = check_spec(load_text(SPEC + "  capped: {constraints: {cap: chairs <= 99}}\n").path, Solver()).faults
    assert "removing `cap` in the alternative `capped` is undetected" in fault.message


@pytest.mark.parametrize(
    ("extra_yaml", "cause"),
    [
        ("  bad: {without: set}\n", "constraint `set` not found"),
        ("  bad: {}\n", "the alternative `bad` must differ from the main reference"),
        ("  bad: {without: boards}\n", "the alternative `bad` is unbounded"),
        ("  bad: {constraints: {a: stools <= 1}}\n", "`stools` is not defined"),
    ],
)
def test_invalid_alternative_reports_line(load_text, extra_yaml, cause):
    with pytest.raises(SpecError, match=rf"spec\.yaml:14: .*{cause}"):
        load_text(SPEC + extra_yaml)
