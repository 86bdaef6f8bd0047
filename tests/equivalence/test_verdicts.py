import json

import pytest

from pytest_optfidelity import assert_equivalent, diff, load_spec, score
from tests.support.cases import TESTS, get_finding_keys, load_case_spec

DAIRY = """
Let y be the crates of yogurt and k the crates of kefir.
Maximize 8y + 16k - 200a - 300b
Subject to
20y + 25k <= 4000
y + 3k <= 340
{setups}
y, k >= 0
a, b in {{0, 1}}
"""


def score_case(problem, name):
    return score(load_case_spec(problem), (TESTS / f"cases/answers/{problem}/{name}.md").read_text("utf-8"))


@pytest.fixture
def write_models(tmp_path):
    def write_files(*texts):
        paths = [tmp_path / f"{number}.lp" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text.replace("; ", "\n") + "\nEnd\n")
        return paths

    return write_files


def test_witness_uses_reference_names_and_violates_constraint():
    result = score_case("aircraft_landing", "a09")
    times = result.witness.points[0]
    separation = load_case_spec("aircraft_landing").problem.visible_instance.values["separation"]
    assert "your model allows t[" in result.witness.message
    assert "`separation` needs" in result.witness.message
    assert any(abs(times[f"t[{i + 1}]"] - times[f"t[{j + 1}]"]) < separation[i, j] for i in range(3) for j in range(i))


def test_fault_on_hidden_instance_reports_instance_number():
    result = score_case("aircraft_landing", "a05")
    assert result.witness.instance == 2
    assert [(item.component, item.instance) for item in result.findings] == [("separation", 2)]


@pytest.mark.parametrize(("name", "method"), [("a10", "projected out"), ("a06", "canonical form")])
def test_equivalent_verdict_reports_proof_method(name, method):
    result = score_case("aircraft_landing", name)
    assert (result.verdict, result.proved) == ("equivalent", True)
    assert result.reason.endswith(method)


def test_scoring_is_deterministic():
    assert score_case("aircraft_landing", "a04").to_dict() == score_case("aircraft_landing", "a04").to_dict()


def test_result_round_trips_through_json():
    result = score_case("diet", "a14").to_dict()
    assert json.loads(json.dumps(result, allow_nan=False)) == result


@pytest.mark.parametrize(
    "setups",
    [
        "y <= 1000000000 a\nk <= 1000000000 b",
        "y <= M a\nk <= M b\nwhere M is a sufficiently large number",
        "a = 0 => y = 0\nb = 0 => k = 0",
        "y = y * a\nk = k * b",
    ],
)
def test_valid_setup_constraints_are_equivalent(setups):
    assert score(load_case_spec("dairy_setup"), DAIRY.format(setups=setups)).verdict == "equivalent"


def test_non_binding_extra_bound_keeps_optimum():
    result = score(load_case_spec("dairy_setup"), DAIRY.format(setups="y <= 200a\nk <= 120b\ny + k <= 190"))
    assert (result.verdict, result.keeps_optimum) == ("different", True)
    assert "keeps an optimum" in result.findings[0].message
    assert not score(
        load_case_spec("dairy_setup"), DAIRY.format(setups="y <= 200a\nk <= 120b\ny + k <= 100")
    ).keeps_optimum


def test_descriptions_take_precedence_over_structure():
    model = "Minimize 90x + 260y\ns.t. 12x + 40y >= 500, x + y <= 30, y <= 0.4(x + y), x, y in N"
    description = "Let x be the number of {} and y the number of {}.\n"
    assert (
        score(load_case_spec("festival_shuttle"), description.format("vans", "coaches") + model).verdict == "equivalent"
    )
    assert (
        score(load_case_spec("festival_shuttle"), description.format("coaches", "vans") + model).verdict == "different"
    )


def test_unmappable_variables_with_equal_optima_are_undecided():
    assert score(load_case_spec("festival_shuttle"), "Minimize z\ns.t. z >= 3430").verdict == "undecided"
    assert score(load_case_spec("festival_shuttle"), "Minimize z\ns.t. z >= 3000").verdict == "different"


def test_index_out_of_range_on_hidden_instance_is_different():
    text = (TESTS / "cases/answers/diet/a06.md").read_text("utf-8").replace("amount[f][n]", "amount[n][f]")
    result = score(load_case_spec("diet"), text)
    assert (result.verdict, result.metrics["optimality_gap"]) == ("different", 0)


def test_timeout_returns_undecided():
    text = (TESTS / "cases/answers/aircraft_landing/a10.md").read_text("utf-8")
    assert score(load_case_spec("aircraft_landing"), text, time_limit=1e-9).verdict == "undecided"


def test_underivable_big_m_is_undecided():
    text = "Minimize 90v + 260c\ns.t. v <= M z, z in {0,1}, v, c >= 0, where M is a large number"
    assert score(load_case_spec("festival_shuttle"), text).verdict == "undecided"


def test_large_big_m_does_not_mask_small_fault(write_models):
    model = "Min; a + b; Subject To; gap: a - b + 1e9 y <= {}; b - a - 1e9 y <= -2; Bounds; a <= 50; b <= 60; Binary; y"
    result = diff(*write_models(model.format(10**9 - 2), model.format(10**9 - 1)))
    assert (result.verdict, get_finding_keys(result)) == ("different", {("altered", "gap")})


def test_large_coefficients_are_not_reported_as_unbounded(write_models):
    model = "Max; x + y; Subject To; x + y <= 7.4e7; water: 88206.3 x + 20567.1 y <= {}; 41422.6 x + 60052.9 y <= 4.5e8"
    assert diff(*write_models(model.format(6.9e8), model.format(6.2e8))).verdict == "different"


def build_cycle_cover_model(*lengths):
    """Return a vertex cover model on disjoint cycles, which color refinement alone cannot distinguish."""
    starts = [sum(lengths[:position]) for position in range(len(lengths))]
    edges = [
        (start + n, start + (n + 1) % size) for start, size in zip(starts, lengths, strict=True) for n in range(size)
    ]
    names = [f"x{n}" for n in range(sum(lengths))]
    rows = "; ".join(f"x{first} + x{second} >= 1" for first, second in edges)
    return f"Min; {' + '.join(names)}; Subject To; {rows}; Binary; {' '.join(names)}"


def test_symmetric_models_are_aligned(write_models):
    assert (
        diff(*write_models(build_cycle_cover_model(3, 3, 6), build_cycle_cover_model(6, 3, 3))).verdict == "equivalent"
    )
    assert diff(*write_models(build_cycle_cover_model(3, 3), build_cycle_cover_model(6))).verdict != "equivalent"


def test_infeasible_models_are_undecided_unless_canonical_forms_match(write_models):
    model = "Min; x + y; Subject To; x + y <= 1; x + 2 y >= {}"
    assert diff(*write_models(model.format(5), model.format(5))).verdict == "equivalent"
    assert diff(*write_models(model.format(5), model.format(6))).verdict == "undecided"


def test_quadratic_terms_are_matched_and_solved(write_models):
    model = "Min; x + [ 2 x ^ 2 + {} x * y + 4 y ^ 2 ] / 2; Subject To; x + y = 1"
    reference, same, other = write_models(
        model.format(2),
        "Min; b + [ 2 a ^ 2 + b * a + b ^ 2 ]; Subject To; a + b = 1",
        model.format(2).replace("4 y", "6 y"),
    )
    assert (diff(reference, same).verdict, diff(reference, other).verdict) == ("equivalent", "different")
    assert load_spec(reference).references[0].optimum == pytest.approx(1.5, abs=1e-5)


def test_decision_defined_by_equality_is_optional(write_models):
    reference = "Min; 2 make + 3 stock; Subject To; balance: stock - make = -4; limit: make <= 9"
    assert diff(*write_models(reference, "Min; 5 make - 12; Subject To; make >= 4; make <= 9")).verdict == "equivalent"


def test_assert_equivalent_raises_with_findings(write_models):
    model = "Max; 3 x + 2 y; Subject To; cap_1: x + y <= {}; cap_2: x - y <= 1"
    reference, same, other = write_models(model.format(4), model.format(4), model.format(5))
    assert_equivalent(reference, same)
    with pytest.raises(AssertionError, match=r"altered \[cap\]"):
        assert_equivalent(reference, other)


@pytest.mark.parametrize("big", [10**6, 10**7, 10**9])
@pytest.mark.parametrize("solver", ["ortools", "gurobi"])
def test_row_with_two_big_m_terms_does_not_mask_fault(write_models, big, solver):
    model = f"Max; x - y - z; Subject To; gap: x + {big} y + {2 * big} z <= {{}}; Bounds; x <= 50; Binary; y z"
    assert (
        diff(*write_models(model.format(3 * big + 2), model.format(3 * big + 2.5)), solver=solver).verdict
        == "different"
    )


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ("Min; x + 2 w + 1e7 p", "Min; 3 x + 2 w + 1e7 p", "different"),
        ("Min; x + 2 w + 1e6", "Min; 3 x + 2 w + 1e6", "different"),
        ("Min; 1e-9 x + 2e-9 w", "Max; 1e-9 x + 2e-9 w", "different"),
        ("Min; x + 2 w", "Min; 1e-7 w + 1e-6", "equivalent"),
    ],
)
def test_verdict_is_independent_of_objective_scale(write_models, first, second, verdict):
    rows = "; Subject To; x + w + p = 10; x + 3 w <= 25; Bounds; p <= {}"
    rows = rows.format(0 if verdict == "equivalent" else 4)
    assert diff(*write_models(first + rows, second + rows)).verdict == verdict


def test_symmetric_model_with_slack_is_aligned(write_models):
    with_slack = build_cycle_cover_model(6, 3, 3).replace("x0 + x1 >= 1", "x0 + x1 - s = 1")
    assert diff(*write_models(build_cycle_cover_model(3, 3, 6), with_slack)).verdict == "equivalent"


def test_wrong_shared_variable_definition_is_reported_as_altered(write_models):
    model = "Max; 3 x + 2 y; Subject To; x + y <= 4; worth: v - 5 x - 7 y = {}"
    assert ("altered", "worth") in get_finding_keys(diff(*write_models(model.format(0), model.format(1))))


def build_covering_lp(last_coefficient):
    terms = " + ".join(f"{index} x{index}" for index in range(1, 30))
    return f"Minimize\n cost: {terms} + x30\nSubject To\n cover: {terms} + {last_coefficient} x30 >= 50\nEnd\n"


def test_truncated_row_message_starts_with_differing_term(tmp_path):
    (tmp_path / "covering.lp").write_text(build_covering_lp(7))
    (finding,) = score(load_spec(tmp_path / "covering.lp"), build_covering_lp(63)).findings
    assert finding.message.startswith("your model has 63 x30 + x1 + ")
    assert " for 7 x30 + x1 + " in finding.message


SHIPPING_SPEC = """
description: Ship from open plants to stores at least cost.
sets: {I: plants, J: stores}
parameters: {"supply[I]": supply of the plant, "demand[J]": demand of the store, "cost[I,J]": unit shipping cost}
variables:
  x[I,J]: {domain: continuous, about: crates shipped}
  y[I]: {domain: binary, about: plant is open}
minimize: sum(cost[i,j] * x[i,j] for i in I for j in J) + sum(90 * y[i] for i in I)
constraints:
  supply: sum(x[i,j] for j in J) <= supply[i] * y[i] for i in I
  demand: sum(x[i,j] for i in I) >= demand[j] for j in J
  nonnegative: x[i,j] >= 0 for i in I for j in J
instances:
  - data: {I: 3, J: 3, supply: [50, 60, 45], demand: [10, 20, 25], cost: [[4, 6, 9], [5, 3, 7], [8, 2, 1]]}
"""
SHIPPING_ANSWER = r"""
Let $s_i$ be the supply of plant $i$, $d_j$ the demand of store $j$, and $c_{ij}$ the unit shipping cost.
Let $x_{ij} \ge 0$ be the crates shipped.
Let $y_i \in \{0,1\}$ be 1 if plant $i$ is open.
$$\min \sum_i \sum_j c_{ij} x_{ij} + \sum_i 90 y_i$$
$$\sum_j x_{ij} \le s_i y_i \quad \forall i$$
$$\sum_i x_{ij} \ge d_j \quad \forall j$$
"""


@pytest.fixture
def shipping_spec(tmp_path):
    (tmp_path / "shipping.yaml").write_text(SHIPPING_SPEC)
    return load_spec(tmp_path / "shipping.yaml")


def test_row_with_symbolic_big_m_is_not_reported_for_fault_in_other_row(shipping_spec):
    answer = SHIPPING_ANSWER.replace("s_i y_i", "s_i").replace(r"\ge d_j", "= d_j")
    answer += r"$$x_{ij} \le M y_i \quad \forall i, j$$ where $M$ is a sufficiently large constant."
    findings = score(shipping_spec, answer).findings
    assert [(item.kind, item.component) for item in findings] == [("missing", "demand"), ("extra", None)]
    assert "= d_j" in findings[1].answer


def test_witness_for_opposite_sense_states_preferred_value(shipping_spec):
    result = score(shipping_spec, SHIPPING_ANSWER.replace(r"\min", r"\max"))
    assert result.witness.message.endswith("your model prefers the larger value")


def test_wrong_limits_need_no_restatement_search(shipping_spec, monkeypatch):
    monkeypatch.setattr("pytest_optfidelity.equivalence.mapping_selection.RestatementSearch", None)
    result = score(shipping_spec, SHIPPING_ANSWER.replace("s_i y_i", "2 s_i y_i"))
    assert [(item.kind, item.component) for item in result.findings] == [("altered", "supply")]


@pytest.mark.parametrize(
    ("rows", "verdict"),
    [
        ("z >= x; z >= -x; w >= y; w >= -y", "equivalent"),
        ("z >= x; z >= -x; w >= y; w >= -y; w <= 3", "different"),
        ("z >= x; z >= -x; w >= y; w >= 0", "different"),
    ],
)
def test_epigraph_variables_are_projected_out(tmp_path, rows, verdict):
    (tmp_path / "deviation.yaml").write_text("""
description: Minimize the weighted deviation from the origin.
variables:
  x: {domain: continuous, about: east offset}
  y: {domain: continuous, about: north offset}
  above_x: {domain: continuous, auxiliary: true}
  above_y: {domain: continuous, auxiliary: true}
minimize: 2 * (2 * above_x - x) + 3 * (2 * above_y - y)
constraints:
  x_range: -5 <= x <= 5
  y_range: -4 <= y <= 6
  x_excess: above_x >= x
  y_excess: above_y >= y
  x_sign: above_x >= 0
  y_sign: above_y >= 0
""")
    declarations = "Variables:; x: east offset; y: north offset; z: east deviation; w: north deviation"
    answer = f"{declarations}; minimize 2 z + 3 w; subject to; {rows}; -5 <= x <= 5; -4 <= y <= 6".replace("; ", "\n")
    assert score(load_spec(tmp_path / "deviation.yaml"), answer).verdict == verdict


def test_shifted_demand_is_attributed_to_balance_constraint(tmp_path):
    (tmp_path / "production.yaml").write_text("""
description: Plan production.
sets: {T: periods}
parameters: {"demand[T]": demand in the period, "cost[T]": unit production cost}
variables:
  make[T]: {domain: continuous, about: units produced}
  stock[T]: {domain: continuous, about: inventory at the end of the period}
minimize: sum(cost[t] * make[t] + 2 * stock[t] for t in T)
constraints:
  first_balance: make[1] - stock[1] == demand[1]
  balance: stock[t-1] + make[t] - stock[t] == demand[t] for t in T if t > 1
  capacity: 0 <= make[t] <= 40 for t in T
  no_backlog: stock[t] >= 0 for t in T
instances:
  - data: {T: 6, demand: [12, 16, 12, 26, 12, 29], cost: [17, 12, 3, 16, 20, 6]}
""")
    answer = r"""Let $d_t$ be the demand in period $t \in T$.
Let $c_t$ be the unit production cost.
Let $x_t \ge 0$ be the units produced.
Let $s_t \ge 0$ be the inventory at the end of the period.
$$\min \sum_t (c_t x_t + 2 s_t)$$
$$x_1 - s_1 = d_1$$
$$s_{t-1} + x_t - s_t = d_{t-1} \quad \forall t > 1$$
$$x_t \le 40 \quad \forall t$$
"""
    findings = score(load_spec(tmp_path / "production.yaml"), answer).findings
    assert [(item.kind, item.component) for item in findings] == [("altered", "balance")]
