"""Abbreviated notations from papers and source code, paired with their expanded forms."""

import pytest

from pytest_optfidelity import UnreadableAnswer, read_answer, score
from tests.support.cases import describe_parsed_model, load_shipped_spec, read_library_answer

MODEL = "min x + y\ns.t.\n{}\nx, y >= 0"


@pytest.mark.parametrize(
    ("abbreviated", "expanded"),
    [
        (r"$\tfrac45 x + y \ge 3$", "0.8x + y >= 3"),
        (r"$\frac1{10}x + \frac{y}2 \ge 3$", "0.1x + 0.5y >= 3"),
        (r"$\frac x4 + y \ge 3$", "0.25x + y >= 3"),
        ("x + y >= 3   // demand", "x + y >= 3"),
        ("x + y >= 3 // meet the demand", "x + y >= 3"),
        ("x /* vans */ + y >= 3 /* demand */", "x + y >= 3"),
        (r"$x - y = d^+ - d^-$, $d^\pm \ge 0$", r"$x - y = d^+ - d^-$, $d^+ \ge 0$, $d^- \ge 0$"),
    ],
)
def test_abbreviated_notation_equals_expanded_notation(abbreviated, expanded):
    header = "Variables: $x, y, d^+, d^-$\n\n" * ("d^" in abbreviated)
    assert describe_parsed_model(header + MODEL.format(abbreviated)) == describe_parsed_model(
        header + MODEL.format(expanded)
    )


@pytest.mark.parametrize("line", ["x + y >= total // size", "x + y >= 1\n// x + y >= 3", r"$x \pm y \ge 3$"])
def test_double_slash_and_plus_minus_raise_error(line):
    with pytest.raises(UnreadableAnswer):
        read_answer(MODEL.format(line))


@pytest.mark.parametrize(
    ("name", "style", "old", "new"),
    [
        ("nurse_rostering", "ascii", "1..|D|-1", "1..len(D)-1"),
        ("portfolio_rebalancing", "expert", r"\mu_ix_i", r"\mu_i x_i"),
        ("grain_transshipment", "ascii", "wet_cost(f,d)", "wet_cost[f,d]"),
        ("pipeline_network", "ascii", "j with (i,j)", "j such that (i,j)"),
    ],
)
def test_notation_variant_parses_to_same_model(name, style, old, new):
    actual, expected = (
        describe_parsed_model(read_library_answer(name, style, *replacements), spec=load_shipped_spec(name))
        for replacements in ([(old, new)], ())
    )
    assert actual == expected


def test_declared_word_after_number_is_variable():
    text = "Variables\nrented: 1 if the van is hired, else 0\nx: tonnes\n\nmin x\ns.t.\nx >= 30 rented"
    assert describe_parsed_model(text)[1] == ["-30rented +1x >= 0"]


def test_word_ambiguous_between_unit_and_variable_raises_error():
    with pytest.raises(UnreadableAnswer, match="before `vans`"):
        read_answer("Variables\nvans: how many are hired\nx: tonnes\n\nmin x\ns.t.\nx >= 30 vans")


def test_symbol_ambiguous_between_parameter_and_variable_is_undecided():
    changes = (
        ("- $p_i$: empty kegs picked up at $i$", ""),
        ("### Step 4", "Here $p_i$ is the empty kegs.\n\n### Step 4"),
    )
    result = score(load_shipped_spec("van_routing"), read_library_answer("van_routing", "steps", *changes))
    assert (result.verdict, result.reason) == ("undecided", "`p` could be a variable or the parameter `pickup`")


def test_unicode_subscript_index_binds_following_set():
    text = "maximize Σᵢ∈I valueᵢ·xᵢ\nsubject to Σᵢ∈I weightᵢ·xᵢ ≤ capacity\nxᵢ ∈ {0,1} for each i ∈ I"
    assert score(load_shipped_spec("knapsack"), text).verdict == "equivalent"


@pytest.mark.parametrize("description", ["the largest weight allowed", "the limit"])
def test_parameter_in_variable_section_is_not_free_variable(description):
    text = f"""Let v_i be the value of item i and w_i its weight.
The decision variables are: x_i in {{0,1}}, whether item i is packed; C is {description}.
maximize sum_i v_i x_i
subject to sum_i w_i x_i <= C"""
    assert score(load_shipped_spec("knapsack"), text).verdict in ("equivalent", "undecided")


@pytest.mark.parametrize(
    "label", ["(capacity) ", "(capacity)   ", "[capacity] ", "(weight) ", r"(\text{capacity}) \quad "]
)
def test_bracketed_label_matching_parameter_name_is_not_coefficient(label):
    row = r"\sum_i weight_i x_i \le capacity"
    line = f"$${label}{row}$$" if "\\" in label else f"{label}sum_i weight_i x_i <= capacity"
    text = f"maximize sum_i value_i x_i\nsubject to\n{line}\nx_i in {{0,1}} for all i"
    assert score(load_shipped_spec("knapsack"), text).verdict == "equivalent"


@pytest.mark.parametrize(
    ("row", "verdicts"),
    [
        *(
            (form, ("equivalent", "undecided"))
            for form in ("**capacity** R", "capacity - R", "R [capacity]", "{capacity} R")
        ),
        ("capacity * sum_i weight_i x_i <= capacity * capacity", ("equivalent",)),
        ("capacity - sum_i weight_i x_i >= 0", ("equivalent",)),
    ],
)
def test_undelimited_label_is_not_parsed_as_term(row, verdicts):
    row = row.replace("R", "sum_i weight_i x_i <= capacity")
    text = f"maximize sum_i value_i x_i\nsubject to\n{row}\nx_i in {{0,1}} for all i"
    assert score(load_shipped_spec("knapsack"), text).verdict in verdicts


def test_parenthesized_parameter_is_coefficient():
    text = "Parameters: rate = 3\nmin x + y\ns.t.\n{} x + y >= 6\nx, y >= 0"
    assert describe_parsed_model(text.format("(rate)")) == describe_parsed_model(text.format("3"))


@pytest.mark.parametrize(
    ("extra_term", "row"),
    [("", "capacity | sum_i w_i x_i <= C"), ("", "limit | sum_i w_i x_i <= C"), (" + B", "sum_i w_i x_i <= C")],
)
def test_syntax_error_or_undefined_symbol_is_unreadable(extra_term, row):
    header = "Parameters:\nv_i: value of item i\nw_i: weight of item i\nC: capacity\n"
    text = f"{header}maximize sum_i v_i x_i{extra_term}\nsubject to\n{row}\nx_i in {{0,1}} for all i"
    assert score(load_shipped_spec("knapsack"), text).verdict == "unreadable"
