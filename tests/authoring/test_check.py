import json
import textwrap

import pytest

from pytest_optfidelity.authoring.spec_checker import check_spec
from pytest_optfidelity.cli import main
from pytest_optfidelity.solvers.solver import Solver
from tests.support.cases import TESTS

KNAPSACK = (TESTS / "cases/specs/knapsack.yaml").read_text()
PAIRS = """\
description: Choose pairs.
sets: {N: places}
parameters:
  gain[N,N]: gain of a pair
  fee[N]: fee of the place
  tax[N]: tax of the place
variables:
  x[N,N]: {domain: binary, about: the pair is chosen}
maximize: OBJECTIVE
constraints:
  once: sum(x[i,j] for j in N) <= 1 for i in N
instances:
  - data: {N: 2, gain: [[9, 7], [7, 8]], fee: [1, 2], tax: [1, 2]}
"""
SUM_ONLY = PAIRS.replace("OBJECTIVE", "sum((gain[i,j] - fee[j] - tax[j]) * x[i,j] for i in N for j in N)")
TRANSPOSED = ("indices", ("gain",))


@pytest.fixture
def check_text(tmp_path):
    def check_spec_text(text):
        (tmp_path / "spec.yaml").write_text(textwrap.dedent(text), "utf-8")
        return check_spec(tmp_path / "spec.yaml", Solver())

    return check_spec_text


def list_faults(result):
    return [(fault.kind, fault.names) for fault in result.faults]


def drop_hidden_instances(name):
    head, first, *_ = (TESTS / f"cases/specs/{name}.yaml").read_text().split("  - optimum")
    return f"{head}  - optimum{first}"


def test_check_passes_spec_that_detects_all_mutations(check_text):
    result = check_text(KNAPSACK)
    assert (result.faults, result.optima[0]) == ([], 220)
    assert [(item.kind, item.names) for item in result.mutations] == [
        ("family", ("capacity",)),
        ("domain", ("x",)),
        ("parameters", ("value", "weight")),
    ]


def test_check_reports_undetected_transposition_and_families(check_text):
    fault_keys = list_faults(check_text(drop_hidden_instances("diet")))
    assert {("indices", ("amount",)), ("family", ("food_max",)), ("family", ("nonnegative",))} <= set(fault_keys)
    assert ("family", ("nutrient_min",)) not in fault_keys


def test_mutation_with_unchanged_optimum_is_reported_as_note(check_text):
    result = check_text(drop_hidden_instances("aircraft_landing"))
    assert ("family", ("separation",)) not in list_faults(result)
    assert "removing `separation`" in next(note for note in result.notes if "optima alone" in note)


@pytest.mark.parametrize(
    ("added", "expected"),
    [
        ("", [("family", ("floor",))]),
        ("redundant: floor", []),
        ("redundant: [floor, capacity]", [("redundant", ("capacity",))]),
        ("redundant: [floor, flor]", [("redundant", ("flor",))]),
    ],
)
def test_redundant_key_must_match_redundant_families(check_text, added, expected):
    text = KNAPSACK.replace("constraints:\n", "constraints:\n  floor: x[i] >= 0 for i in I\n")
    assert list_faults(check_text(f"{text}\n{added}\n")) == expected


def test_check_reports_family_with_no_rows(check_text):
    text = KNAPSACK.replace("constraints:\n", "constraints:\n  late: x[i] <= 0 for i in I if i > 99\n")
    assert list_faults(check_text(text)) == [("family", ("late",))]


def test_check_reports_implied_integer_domain(check_text):
    result = check_text("""
        description: Two counts.
        variables: {a: {domain: integer, about: boxes}, b: {domain: integer, about: lids}}
        maximize: a + b
        constraints: {room: 2 * a <= 7, pairs: b == 2 * a}
        """)
    assert list_faults(result) == [("domain", ("b",))]


def test_check_accepts_swap_of_summed_parameters(check_text):
    assert list_faults(check_text(SUM_ONLY)) == [TRANSPOSED]


def test_check_reports_equal_parameters_with_different_coefficients(check_text):
    result = check_text(SUM_ONLY.replace("- tax[j]", "- 2 * tax[j]"))
    assert list_faults(result) == [("parameters", ("fee", "tax")), TRANSPOSED]


def test_check_reports_equal_flag_parameters(check_text):
    objective = "sum(gain[i,j] * x[i,j] for i in N for j in N if fee[i] == 1) + sum(x[i,i] for i in N if tax[i] == 1)"
    assert ("parameters", ("fee", "tax")) in list_faults(check_text(PAIRS.replace("OBJECTIVE", objective)))


def test_symmetric_key_is_accepted_and_validated(check_text):
    assert list_faults(check_text(SUM_ONLY + "symmetric: gain\n")) == []
    wrong = check_text(SUM_ONLY.replace("[7, 8]", "[6, 8]") + "symmetric: gain\n")
    assert "`gain` is listed as `symmetric`, but differs from its transpose" in wrong.faults[0].message


def test_check_accepts_transposition_that_leaves_model_unchanged(check_text):
    assert list_faults(check_text(SUM_ONLY.replace("gain[i,j]", "gain[i,j] + gain[j,i]"))) == []


def test_check_mutates_rows_of_model_file(check_text, tmp_path):
    (tmp_path / "model.lp").write_text("Max\n 3 x + 2 y\nSubject To\n cap: x + y <= 4\n loose: x <= 30\nEnd\n")
    assert list_faults(check_text("description: Mix.\nreference: model.lp\n")) == [("family", ("loose",))]


def test_check_command_reports_every_project_spec(tmp_path, monkeypatch, capsys):
    (tmp_path / "pyproject.toml").write_text('[tool.optfidelity]\nspecs = "mine"\n')
    (tmp_path / "mine").mkdir()
    monkeypatch.chdir(tmp_path / "mine")
    statuses = []
    for name, text in ("c", KNAPSACK), ("b", SUM_ONLY), ("a", "title: [Broken"):
        (tmp_path / f"mine/{name}.yaml").write_text(text)
        statuses.append(main(["check"]))
    assert statuses == [0, 1, 2]
    assert capsys.readouterr().out.endswith("1 of 3 specs passed\n")
    main(["check", ".", "--json"])
    assert [item["ok"] for item in json.loads(capsys.readouterr().out)] == [False, False, True]


def test_check_without_specs_suggests_init(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["check"]) == 2
    assert "optfidelity init" in capsys.readouterr().err


def test_check_reports_inactive_comparison_and_unused_parameter(check_text):
    result = check_text(
        """\
        description: Make.
        parameters: {most: most that sell, hours: hours available, budget: money available}
        variables: {x: {domain: continuous}}
        maximize: x
        constraints: {range: 0 <= x <= most, time: x <= hours}
        instances: [{data: {most: 99, hours: 5, budget: 1}}]
        """
    )
    assert result.notes[:2] == [
        "removing comparison 2 of `0 <= x <= most` (line 5) is undetected on every instance",
        "no statement uses `budget`",
    ]
    assert result.data == [{"most": 99, "hours": 5, "budget": 1}]


def test_check_reports_symmetric_arc_costs_on_path_graph(check_text):
    result = check_text(
        """\
        description: Send.
        sets: {N: towns, "A[N,N]": roads}
        parameters: {"cost[A]": cost, "b[N]": supply}
        variables: {"x[A]": {domain: continuous}}
        minimize: sum(cost[i,j] * x[i,j] for (i,j) in A)
        constraints:
          balance: sum(x[i,j] for (i,j) in A) - sum(x[j,i] for (j,i) in A) == b[i] for i in N
          sign: x[a] >= 0 for a in A
        instances: [{data: {N: 2, A: [[1, 2], [2, 1]], cost: [2, 2], b: [4, -4]}}]
        """
    )
    assert list_faults(result) == [("indices", ("cost",))]


def test_check_reports_misspelled_variable_in_alternative(check_text):
    (fault,) = check_text(KNAPSACK + "alternatives: {parts: {variables: {'xx[I]': {domain: continuous}}}}\n").faults
    assert fault.message == "no statement uses the new variable `xx`; did you mean `x`?"
