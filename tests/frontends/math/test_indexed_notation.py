"""Notation variants of one line of a correct answer, which must parse to an identical model."""

import pytest

from pytest_optfidelity import UnreadableAnswer, load_spec, read_answer, score
from tests.support.cases import describe_parsed_model, load_shipped_spec, read_library_answer

SECURITY = r"\sum_{g'\in G\setminus\{g\}}\overline{P}_{g'}u_{g't}\ge E_t && \forall g\in G"
NON_FINAL_DAYS = r"d\in D\setminus\{|D|\}"
PUBS = r"C = N \ {1}: pubs"
SENIORS = "sum_{a in A} senior[a] * x[a,j]"
SENIOR = "senior[a]: 1 if auditor a is senior, 0 otherwise"
LOAD = "(w_i + κ h_i)"
CASING = "- κ: weight of one protective casing"
ARCS = r"\{(i,j)\in N\times N: i\ne j\}"
MAINTENANCE = "a, b: start and end of the maintenance period"
TAU_INDEXED_ROW = r"v_{g\tau}\ge u_{g\tau}-u_{g,\tau-1} && \forall g,\ \tau=2,\dots,|T|"
LATER_MONTHS = "w_t = w_{t−1} + h_{t−1} − r_t, ∀ t ∈ T \\ {1}"
PREAMBLE_QUANTIFIER = "for every month t ∈ T other than the first,\n  w_t = w_{t−1} + h_{t−1} − r_t"
SUBTOURS = "  Start:  t_1 = 0"


def make_variant(name, style, *changes):
    return pytest.param(name, style, changes, id=f"{name}: {changes[0][1]}")


def make_maintenance_variant(line, start, end):
    replacements = ("≤ a +", f"≤ {start} +"), ("≥ b −", f"≥ {end} −"), ("H, b", f"H, {end}")
    return make_variant("machine_maintenance", "plain", (MAINTENANCE, line), *replacements)


NOTATION_VARIANTS = [
    *(
        make_variant("unit_commitment", "latex", (SECURITY, new))
        for new in [
            r"\sum_{g^{\prime}\in G\setminus g}\overline{P}_{g^\prime}u_{g^\prime,t}\ge E_t && \forall g\in G",
            r"\sum_{g\in G-\{k\}}\overline{P}_g u_{gt}\ge E_t && \forall k\in G",
            r"\sum_{\bar g\in G:\bar g\ne g}\overline{P}_{\bar g}u_{\bar g,t}\ge E_t && \forall g\in G",
            r"\sum_{g_2\in G,g_2\ne g_1}\overline{P}_{g_2}u_{g_2 t}\ge E_t && \forall g_1\in G",
        ]
    ),
    make_variant("unit_commitment", "latex", ("u_{g,t-1}", "u_{g(t-1)}")),
    make_variant(
        "unit_commitment",
        "latex",
        (
            r"v_{gt}\ge u_{gt}-u_{g,t-1} && \forall g\in G,\ t\in T,\ t\ge2",
            r"v_{gt}\ge\begin{cases}u_{gt}-u_g^0 & t=1\\ u_{gt}-u_{g,t-1} & \text{otherwise}\end{cases} && \forall g",
        ),
        (r"& v_{g1}\ge u_{g1}-u_g^0 && \forall g\in G && \text{(start-up, hour 1)}\\", ""),
    ),
    *(
        make_variant("nurse_rostering", "latex", (NON_FINAL_DAYS, new))
        for new in [
            r"d\in D\setminus\{\max D\}",
            r"d\in D-\{|D|\}",
            r"d<|D|",
            r"d\in[|D|-1]",
            r"d\in D\text{ except the last day}",
        ]
    ),
    *(
        make_variant("van_routing", "plain", (PUBS, new))
        for new in [
            "C = N/{1}: pubs",
            r"C: the pubs, i.e. N \ {1}",
            "C ⊂ N: all places except the brewery",
            "C: pubs",
            "C = {2, …, n} = pubs",
        ]
    ),
    make_variant("van_routing", "plain", ("∀ i ∈ C", "for each pub i")),
    make_variant("van_routing", "plain", ("places; 1 is the brewery", "places (1 is depot)")),
    make_variant("van_routing", "latex", (ARCS, r"\{(i,j): i,j\in N,\ i\ne j\}")),
    make_variant("van_routing", "latex", (ARCS, r"\{(i,j)\in N^2: i\ne j\}")),
    make_variant("van_routing", "latex", (r"\sum_{j:(i,j)\in A}", r"\sum_{\{j\mid(i,j)\in A\}}")),
    make_variant("perishable_lot_sizing", "plain", ("α s_{t−1}", "α^{t-t+1} s(t−1)")),
    make_variant("perishable_lot_sizing", "plain", ("- L:", "- Qmin:"), ("Batch size:  L y_t", "Qmin y_t")),
    make_variant("perishable_lot_sizing", "plain", ("- L:", "- least:"), ("Batch size:  L y_t", "least y_t")),
    make_variant("perishable_lot_sizing", "plain", ("Batch size:  L y_t", "min_batch y_t"), ("C y_t", "capacity y_t")),
    make_variant("perishable_lot_sizing", "plain", ("d_t: demand in week t", "d_t = demand")),
    make_variant("audit_assignment", "plain", (SENIOR, "S ⊆ A: senior auditors"), (SENIORS, "sum_{a in S} x[a,j]")),
    make_variant(
        "siren_covering",
        "plain",
        ("a_sv = 1 if a siren at site s is audible in village v, else 0", "N(v): sites that can be heard in village v"),
        ("sum_{s in S} a_sv x_s", "sum_{s in N(v)} x_s"),
    ),
    make_variant(
        "container_packing", "plain", (CASING, f"{CASING}\n- z_i = w_i + κ if h_i = 1, w_i otherwise"), (LOAD, "z_i")
    ),
    make_variant(
        "container_packing",
        "plain",
        (CASING, f"{CASING}\n- Z ⊆ I: hazardous crates\n- z_i = w_i + κ if i ∈ Z, and w_i otherwise"),
        (LOAD, "z_i"),
    ),
    make_variant(
        "unit_commitment", "latex", (r"v_{gt}\ge u_{gt}-u_{g,t-1} && \forall g\in G,\ t\in T,\ t\ge2", TAU_INDEXED_ROW)
    ),
    make_variant("nurse_rostering", "latex", (NON_FINAL_DAYS, r"d,d+1\in D")),
    make_variant(
        "portfolio_rebalancing", "plain", ("decrease in the holding of asset i", "sales; for i = 1 this is cash")
    ),
    make_variant("flow_shop", "latex", (r"\{0,1\}$: 1 if job $i$", r"\{0,1\}$ – $i$")),
    make_variant("workforce_planning", "plain", (LATER_MONTHS, PREAMBLE_QUANTIFIER)),
    make_variant("courier_tour", "plain", ("d_i   ∀ i ∈ N \\ {1}", "d_i for all i other than the office")),
    make_variant("courier_tour", "plain", ("∀ (i,j) ∈ A with j ≠ 1", "for all i ≠ j, j not the office")),
    make_variant(
        "courier_tour",
        "plain",
        ("Deadlines:  0 ≤ t_i ≤ d_i   ∀ i ∈ N \\ {1}", "For all non-office places i: 0 ≤ t_i ≤ d_i"),
    ),
    make_variant(
        "van_routing",
        "plain",
        ("7. Brewery loads: f_{i1} = 0, e_{1i} = 0  ∀ i ∈ C", "For every pub i:\nf_{i1} = 0, e_{1i} = 0"),
    ),
    make_variant("nurse_rostering", "plain", ("∀ n ∈ N, d ∈ {1, …, |D|−1}", "for all n and all days d but the last")),
    make_maintenance_variant("[a, b]: the maintenance period", "a", "b"),
    make_maintenance_variant("M_s, M_e: start and end of the maintenance", "M_s", "M_e"),
    make_maintenance_variant(
        "m_1: time at which maintenance starts\n- m_2: time at which maintenance ends", "m_1", "m_2"
    ),
    make_variant("machine_maintenance", "plain", ("∀ i, j ∈ J, i < j", "∀ {i, j} ⊆ J, i < j")),
    make_variant(
        "workforce_planning",
        "plain",
        ("Decision variables", "Decision variables (integers ≥ 0, for t ∈ T):"),
        ("- Integrality: h_t, r_t, w_t ∈ ℤ≥0, ∀ t ∈ T", ""),
    ),
]


@pytest.mark.parametrize(("name", "style", "changes"), NOTATION_VARIANTS)
def test_notation_variant_parses_to_same_model(name, style, changes):
    actual, expected = (
        describe_parsed_model(read_library_answer(name, style, *replacements), spec=load_shipped_spec(name))
        for replacements in (changes, ())
    )
    assert actual == expected


@pytest.mark.parametrize(("word", "line"), [("capacity", ""), ("alpha", "- Let alpha be the weekly capacity")])
def test_leading_parameter_word_is_coefficient(word, line):
    changes = ("- C: weekly capacity", line), ("Batch size:  L y_t ≤ x_t ≤ C y_t", f"{word} y_t ≥ x_t")
    text = read_library_answer("perishable_lot_sizing", "plain", *changes)
    assert "-1x[1] +90y[1] >= 0" in describe_parsed_model(text, spec=load_shipped_spec("perishable_lot_sizing"))[1]


@pytest.mark.parametrize(
    "changes",
    [
        [("u0_g ∈ {0,1}:", "u_{g,0}:")],
        [("Minimize", "Set u_{g,0} = u0_g.\n\nMinimize")],
        [("∀ g ∈ G, t ∈ T, t ≥ 2", "∀ g ∈ G, t ∈ T, t ≥ 2\n\nHere u_{g,0} is defined as u0_g.")],
    ],
)
def test_initial_state_variable_is_fixed_to_parameter(changes):
    first_hour = "- Start-up in hour 1: v_{g,1} ≥ u_{g,1} − u0_g  ∀ g ∈ G\n"
    text = read_library_answer("unit_commitment", "plain", *changes, (first_hour, ""), (", t ≥ 2", ""))
    spec = load_shipped_spec("unit_commitment")
    variables = describe_parsed_model(text, spec=spec)[2]
    states = spec.problem.visible_instance.values["initially_on"].tolist()
    assert [variables[f"u[{g},0]"][1:] for g in (1, 2, 3)] == [f"[{state:g},{state:g}]" for state in states]


@pytest.mark.parametrize("subsets", ["∀ ∅ ≠ S ⊊ N", "for all proper subsets S of N"])
def test_subset_quantifier_generates_row_per_proper_subset(subsets):
    changes = [(SUBTOURS, f"{SUBTOURS}\n  ∑_{{i∈S}} ∑_{{j∉S}} x_ij ≥ 1  {subsets}")]
    texts = (read_library_answer("courier_tour", "plain", *replacements) for replacements in (changes, ()))
    extended_row_count, base_row_count = (
        read_answer(text, spec=load_shipped_spec("courier_tour")).model.row_count for text in texts
    )
    assert extended_row_count - base_row_count == 2**5 - 2


@pytest.mark.parametrize("phrase", ["for distinct", "for each pair of jobs"])
def test_distinct_excludes_equal_indices_of_same_set_only(phrase):
    changes = "for all i, j ∈ J with i < j and all k ∈ K", f"{phrase} i, j ∈ J and all k ∈ K"
    variables = describe_parsed_model(
        read_library_answer("flow_shop", "plain", changes), spec=load_shipped_spec("flow_shop")
    )[2]
    assert {"y[2,1,1]", "y[1,2,2]"} <= variables.keys()
    assert "y[1,1,2]" not in variables


def test_declaration_domain_applies_to_every_index():
    text = "x[n,d,s] = 1 if nurse n works shift s on day d, 0 otherwise\nmin sum_{n,d} day_pay[n] x[n,d,1]\n"
    text += "s.t. x[n,d,1] + x[n,d,2] <= 1 for all n in N, d in D"
    assert set(describe_parsed_model(text, spec=load_shipped_spec("nurse_rostering"))[2].values()) == {"B[0,1]"}


def test_distinct_applies_to_equivalent_index_ranges():
    text = "y_{j,k} in {0,1}\nmin sum_{j in J} sum_{k != j} penalty_j y_{j,k}\ns.t.\n"
    text += "For any two distinct jobs j, j':\ny_{j,j'} + y_{j',j} = 1"
    variables = describe_parsed_model(text, spec=load_shipped_spec("machine_maintenance"))[2]
    assert "y[1,2]" in variables
    assert "y[1,1]" not in variables


CYCLIC_SPEC = """title: Week
description: Staff work consecutive days in a repeating week.
sets: {D: "days, numbered from 1"}
parameters: {"need[D]": staff needed on the day, run: number of consecutive working days}
variables: {"x[D]": {domain: integer, about: staff who start on the day}}
minimize: sum(x[d] for d in D)
constraints:
  need: sum(x[s] for s in D if (d - s) mod len(D) < run) >= need[d] for d in D
  nonnegative: x[d] >= 0 for d in D
instances: [{data: {D: 7, run: 5, need: [3, 4, 5, 6, 2, 8, 4]}}, {data: {D: 5, run: 3, need: [3, 4, 5, 6, 2]}}]
"""


@pytest.mark.parametrize(
    ("window", "verdict"),
    [
        ("sum_{k=0}^{L-1} x_{((d-k-1) mod n)+1} >= need_d for all d", "equivalent"),
        ("sum_{k=0}^{L-1} x_{d-k} >= need_d for all d (indices modulo n)", "equivalent"),
        ("sum_{s=d-L+1}^{d} x_s >= need_d for all d\nIndices are taken cyclically.", "equivalent"),
        ("sum_{k=0}^{L-1} x_{d+k} >= need_d for all d (indices modulo n)", "different"),
        ("sum_{k=0}^{L-1} x_{d-k} >= need_d for all d\nIndices do not wrap around.", "unreadable"),
    ],
)
def test_cyclic_index_notations_wrap_around(tmp_path, window, verdict):
    (tmp_path / "week.yaml").write_text(CYCLIC_SPEC)
    text = "Parameters:\n- D = {1, ..., n}: days\n- L: number of consecutive working days\n\n"
    text += f"Variables:\n- x_d in Z+: staff who start on day d\n\nmin sum_d x_d\ns.t.\n{window}"
    assert score(load_spec(tmp_path / "week.yaml"), text).verdict == verdict


def test_heading_domain_applies_to_inline_variables():
    text = "Binary variables: L (library), P (park)\nmax 3L + 2P\ns.t. L + P <= 1"
    assert describe_parsed_model(text)[2] == {"L": "B[0,1]", "P": "B[0,1]"}


def test_symbol_bounded_by_parameter_is_variable():
    text = "Let s[k] be the surplus of kind k.\nmin sum_p offcut[p] x[p]\ns.t. x[p] >= 0\n"
    text += "sum_p pieces[p,k] x[p] - s[k] = ordered[k] for k in K\n0 <= s[k] <= surplus[k] for k in K"
    assert "s[1]" in describe_parsed_model(text, spec=load_shipped_spec("cutting_stock"))[2]


def test_prose_filter_excludes_named_set_members():
    text = "From node 1 (the source) to node 3 (the sink).\nmax sum_{i=1}^3 x_i + y\ns.t.\n"
    text += "For each node i = 1, ..., 3 (except the source and sink): x_i + y <= 4"
    assert describe_parsed_model(text)[1] == ["+1x[2] +1y <= 4"]


def test_union_of_value_and_interval_is_commutative():
    text = "min x + y\ns.t. x + y >= 3\n0 <= x <= 9\nx in {}"
    assert describe_parsed_model(text.format("{0} ∪ [4, 6]")) == describe_parsed_model(text.format("[4, 6] ∪ {0}"))


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("van_routing", [("= d_i  ∀ i ∈ C", "= d_i for all i other than the inn")], "excluded `inn`"),
        ("van_routing", [(PUBS, "C: the busy ones")], "`C` is not defined"),
        (
            "container_packing",
            [(CASING, f"{CASING}\n- Z: red crates"), ("∑_{i∈I} h_i", "∑_{i∈Z}")],
            "`Z` is not defined",
        ),
        ("audit_assignment", [(SENIOR, "S ⊆ A: not senior"), (SENIORS, "sum_{a in S} x[a,j]")], "`S` is not defined"),
        ("workforce_planning", [("- Staff balance: w_t = w_{t−1} +", "w_t = those of last month +")], "in symbols"),
        (
            "machine_maintenance",
            [("- Tardiness:", "- It takes S_j ≤ q or S_j ≥ b\n- Tardiness:")],
            "`q` is not defined",
        ),
    ],
)
def test_undefined_or_prose_modified_statement_raises_error(name, changes, cause):
    with pytest.raises(UnreadableAnswer, match=cause):
        read_answer(read_library_answer(name, "plain", *changes), spec=load_shipped_spec(name))
