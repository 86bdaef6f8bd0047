"""Tests each scalar notation, and each kind of line that must raise an error."""

import pytest

from pytest_optfidelity import UnreadableAnswer, read_answer, score
from tests.support.cases import describe_parsed_model, load_case_spec

MODEL = "Maximize 3x + 2y\nSubject to\nx + 2y <= 1400\n{}\n"
BASE_ROW = "+1x +2y <= 1400"


def parse_added_rows(line):
    rows = describe_parsed_model(MODEL.format(line))[1]
    rows.remove(BASE_ROW)
    return rows


@pytest.mark.parametrize(
    "line",
    [
        r"\(2x + y \le 1500\)",
        r"$$2x + y \leq 1{,}500$$",
        r"At $5 per $x$: $2x + y \le 1\,500$",
        r"\[ 2\,x\;+\;y \;\le\; 1500 \tag{2} \]",
        "\\begin{aligned} & 2x + y &\\le 1500 && \\text{(labour, in hours)} \\\\[1ex] \\end{aligned}",
        "2·x + y ≤ 1\u202f500",
        "- **Labour:** 2*x + y <= 1,500 (hours)",
        "(C2) 2x + y <= 1500 hours    (2)",
        "| Labour | 2x + y | ≤ | 1500 |",
        "2x\n  + y <= 1500",
        r"$\frac{4x}{2} + y \le 1.5 \times 10^3$",
        "2x + y <= B, where B = 1500",
        "Labour used must not exceed what there is, so 2x + y <= 1500.",
        r"$2x + y \le 1500 \Rightarrow x + 0.5y \le 750$",
        "2x + y <= 100 * 15 = 1500",
        "2x + y <= 1500\n\n**Solution:** x = 5, y = 2. Check: 2x + y = 12 <= 1500",
        "2x plus y <= 1.5 thousand",
        "2x + 1½y - 50% of y <= 1500",
        "It must not require more than the hours that there are, so 2x + y <= 1500.",
        "Note: 2x + y <= 1500",
        "\n**Note:** we also need 2x + y <= 1500.",
        "2x + y <= 1500\nNote that we do not impose x + y = 60.",
        "2x + y <= 1500\nNo constraint such as x >= y is needed.",
        "2x + y <= 1500\nThe constraint x + y <= 20 from the draft was dropped.",
        "2x + y <= 1500\nIf y = 0, this becomes 2x <= 1500.",
    ],
)
def test_row_notation_variants_parse_to_same_row(line):
    assert parse_added_rows(line) == ["+2x +1y <= 1500"]


@pytest.mark.parametrize(
    ("line", "x", "y"),
    [
        ("", "R[-inf,inf]", "R[-inf,inf]"),
        (r"$x, y \ge 0$", "R[0,inf]", "R[0,inf]"),
        (r"$x \ge 0 \; y \ge 0$", "R[0,inf]", "R[0,inf]"),
        (r"$x, y \in \mathbb{Z}_{\ge 0}$", "Z[0,inf]", "Z[0,inf]"),
        ("x ∈ ℝ≥0, y ∈ Z+ (a count)", "R[0,inf]", "Z[0,inf]"),
        (r"$x \in \mathbb{Z}^+ \cup \{0\}, y \in [1, 4]$", "Z[0,inf]", "R[1,4]"),
        ("x in {0, 1, 2, ...}; y = 0 or 1", "Z[0,inf]", "B[0,1]"),
        ("0 <= x, y <= 9", "R[0,9]", "R[0,9]"),
        ("x >= 0, y integer", "R[0,inf]", "Z[-inf,inf]"),
        ("x, y >= 0 and must be integers, as they cannot be fractional.", "Z[0,inf]", "Z[0,inf]"),
        ("Both are non-negative whole numbers.", "Z[0,inf]", "Z[0,inf]"),
        ("x, y >= 0 (or integer, if required)", "R[0,inf]", "R[0,inf]"),
        ("x, y >= 0\nThis is an integer program.", "R[0,inf]", "R[0,inf]"),
        ("x <= 40 (and y <= 30)", "R[-inf,40]", "R[-inf,30]"),
        ("x => 10\ny must be between 10 and 40", "R[10,inf]", "R[10,40]"),
        (r"$x \le 40 \ \ y \le 30$", "R[-inf,40]", "R[-inf,30]"),
        ("x in {0,1}, where x = 1 iff it is made", "B[0,1]", "R[-inf,inf]"),
        ("x is an integer and y is continuous, both non-negative", "Z[0,inf]", "R[0,inf]"),
        ("x < 5, y < 5, x integer", "Z[-inf,4]", "R[-inf,5]"),
    ],
)
def test_domain_notations_set_type_and_bounds(line, x, y):
    assert describe_parsed_model(MODEL.format(line))[2] == {"x": x, "y": y}


def test_ratio_is_linearized_only_if_denominator_is_nonnegative():
    assert parse_added_rows(r"$\frac{y}{x+y} \ge 30\%$, $x, y \ge 0$") == ["-0.3x +0.7y >= 0"]
    with pytest.raises(UnreadableAnswer, match="denominator"):
        read_answer(MODEL.format(r"$\frac{y}{x+y} \ge 0.3$"))


@pytest.mark.parametrize(
    "text",
    [
        "c = (3, 4, 5)\nmin ∑(i=1 to 3) ci*xi\ns.t. x1 + x2 + x3 ≥ 1",
        "c_1 = 3, c_2 = 4, c_3 = 5\nmin Σᵢ cᵢxᵢ\ns.t. x₁ + x₂ + x₃ ≥ 1",
        "$c = [3,4,5]$, $n = 3$\n$$\\min \\sum_{i=1}^n c_ix_i$$\ns.t. $x_1 + \\dots + x_n \\ge 1$",
        "| Item $i$ | Cost $c_i$ |\n|-|-|\n| 1 | 3 |\n| 2 | 4 |\n| 3 | 5 |\n\nmin sum_i c_i x_i\ns.t. sum_i x_i >= 1",
        "Minimize 3x<sub>1</sub> + 4x<sub>2</sub> + 5x<sub>3</sub>\nsubject to the sum of x(i) over all i >= 1",
        '{"objective": "minimize 3 x_1 + 4 x_2 + 5 x_3", "constraints": ["x_1 + x_2 + x_3 >= 1",]}',
        "<think>max x s.t. x <= 2</think>\nConstraints:\nx_1 + x_2 + x_3 >= 1\nObjective: min 3x_1 + 4x_2 + 5x_3",
        "$c = \\begin{bmatrix}3\\\\4\\\\5\\end{bmatrix}$, $a = (1, 1, 1)$\n$\\min c^\\top x$\ns.t. $a^T x \\ge 1$",
        "$\\min \\{ 3x_1 + 4x_2 + 5x_3 : x_1 + x_2 + x_3 \\ge 1 \\}$",
        "\ufeffMinimize 3x1 + 4x2 + 5x3\r\nSubject to\r\n\r\nx1 + x2 + x3 >= 1\r\n",
    ],
)
def test_model_notation_variants_parse_to_same_model(text):
    assert describe_parsed_model(text)[:2] == ("min +3x[1] +4x[2] +5x[3]", ["+1x[1] +1x[2] +1x[3] >= 1"])


def test_parameters_bind_to_code_data_with_similar_names():
    text = """min \\(\\sum_{i=1}^{2} OpeningCost_i y_i\\)
s.t. \\(\\sum_{i=1}^{2} Capacity_i y_i \\ge 5\\)
```python
import gurobipy as gp
open_costs = [7, 8]
cap = [3, 4]
model = gp.Model()
```"""
    assert describe_parsed_model(text, part="math")[:2] == ("min +7y[1] +8y[2]", ["+3y[1] +4y[2] >= 5"])
    with pytest.raises(UnreadableAnswer, match="OpeningCost"):
        read_answer(text.replace("open_costs", "limits = [1, 2]\nbudget"), part="math")


@pytest.mark.parametrize(
    ("quantifier", "pairs"),
    [
        (r"\forall i \ne j \in N", ["12", "13", "21", "23", "31", "32"]),
        (r"1 \le i < j \le 3", ["12", "13", "23"]),
        (r"2 \le i \ne j \le 3", ["23", "32"]),
        (r"i \in N \setminus \{1, 2\},\ j = 1, \dots, 2", ["31", "32"]),
        (r"\forall (i,j) \in A", ["12", "31"]),
    ],
)
def test_quantifier_notations_expand_to_index_pairs(quantifier, pairs):
    sets = r"Sets: $N = \{1,2,3\}$, $A = \{(1,2),(3,1)\}$"
    text = f"{sets}\n$\\min z$\ns.t. $z \\ge x_{{ij}} \\quad {quantifier}$\n$x_{{ij}} \\ge 0$"
    assert describe_parsed_model(text)[1] == [f"-1x[{i},{j}] +1z >= 0" for i, j in pairs]


def test_conditions_apply_per_statement_on_shared_line():
    text = "min sum_{t=1}^{3} s_t\ns.t. s_t + r_t = 1 for t = 1; s_t - r_t = 2 for t > 1\nr_t >= 0"
    assert describe_parsed_model(text)[1] == ["+1r[1] +1s[1] = 1", "-1r[2] +1s[2] = 2", "-1r[3] +1s[3] = 2"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("2x + y <=", "expected an operand"),
        ("2x + y <= B", "`B` is not defined"),
        (r"$2x \oplus y \le 4$", r"found `.oplus`"),
        ("2x + y <= 4 unless it rains", "found the modifier"),
        ("3x + 2y <= 40 hours/week × 4 weeks", "found the modifier"),
        ("x : y = 2 : 3", "found the modifier"),
        ("x, y <= 40, 30 respectively", "found the modifier"),
        ("Replace x + 2y <= 1400 with x + 2y <= 1200.", "correction"),
        ("sqrt(x) + y <= 4", "linear or quadratic"),
        ("1. x + y >= 1\n2. The number of y must be at least twice the number of x.\n3. x >= 0", "in words"),
    ],
)
def test_unparsable_line_raises_error_with_source_text(line, cause):
    with pytest.raises(UnreadableAnswer, match=cause) as error:
        read_answer(MODEL.format(line))
    assert error.value.text == MODEL.format(line).split("\n")[error.value.line - 1]


def test_ambiguous_parameter_binding_is_undecided():
    text = (
        "Parameters: a_i and b_i are data of item i.\nmax sum_i a_i x_i\ns.t. sum_i b_i x_i <= capacity, x_i in {0,1}"
    )
    assert score(load_case_spec("knapsack"), text).verdict == "undecided"


def test_symbolic_model_is_scored_and_numeric_mismatch_is_reported():
    symbolic = "max sum_i value_i x_i\ns.t. sum_i weight_i x_i <= capacity\nx_i in {0,1}\n"
    numeric = "With the data:\nmax 60x_1 + 100x_2 + 120x_3\ns.t. 10x_1 + 20x_2 + 30x_3 <= 60\nx_1, x_2, x_3 in {0,1}"
    result = score(load_case_spec("knapsack"), symbolic + numeric)
    assert (result.verdict, result.instances_judged) == ("equivalent", 4)
    assert "disagrees" in result.notes[0]


def test_hard_coded_data_is_scored_on_visible_instance_only():
    result = score(load_case_spec("knapsack"), "max sum_i value_i x_i\ns.t. sum_i weight_i x_i <= 50\nx_i in {0,1}")
    assert (result.verdict, result.instances_judged) == ("equivalent", 1)
    assert "shown instance only" in result.notes[0]


@pytest.mark.parametrize(("line", "row"), [("x + y = 9", "+1x +1y = 9"), ("x + y = 2y", "+1x -1y = 0")])
def test_standalone_equation_after_objective_is_constraint(line, row):
    text = f"The objective is to maximize profit:\n\nmax 3x + 2y\n\nThe load is fixed:\n\n{line}\n\nx + 2y <= 1400"
    assert set(describe_parsed_model(text)[1]) == {BASE_ROW, row}


def test_ambiguous_candidate_selection_is_undecided():
    model = "max sum_i value_i x_i\ns.t. sum_i weight_i x_i <= capacity\nx_i {}\n"
    text = f"## Formulation 1\n{model.format('in {0,1}')}\n## Formulation 2\n{model.format('>= 0')}\n"
    assert score(load_case_spec("knapsack"), text + "Formulation 1 is the most accurate.").verdict == "equivalent"
    assert score(load_case_spec("knapsack"), text + "Formulation 1 fits the problem.").verdict == "undecided"
    assert score(load_case_spec("knapsack"), text).verdict == "different"


@pytest.mark.parametrize("line", ["y = 2x_1", "x_1 = 2x_2", "y = x_1 + x_2", "sum_{i=1}^2 x_i = y + 3"])
@pytest.mark.parametrize("layout", ["{row}\n\n{line}", "{line}\n\n{row}"])
def test_equation_parses_identically_in_objective_and_constraint_sections(line, layout):
    objective, rows = "max 3x_1 + 2x_2 + y", layout.format(row="x_1 + 2x_2 + y <= 1400", line=line)
    actual, expected = (
        describe_parsed_model(f"## Objective\n{objective}\n\n{rows}"),
        describe_parsed_model(f"{objective}\nSubject to\n{rows}"),
    )
    assert (actual[0], sorted(actual[1])) == (expected[0], sorted(expected[1]))
    assert len(actual[1]) == 2


def test_unquantified_letter_subscript_is_index_of_numbered_variables():
    text = "min y_1 + y_2\ns.t.\ny_1 + 2y_2 >= 4\ny_{} >= 0"
    assert describe_parsed_model(text.format("k"))[2] == {"y[1]": "R[0,inf]", "y[2]": "R[0,inf]"}
    with pytest.raises(UnreadableAnswer, match="index or a label"):
        read_answer(text.format("q"))


def test_claim_about_optimum_is_not_domain():
    assert describe_parsed_model(MODEL.format("x, y >= 0\nAn optimal solution is integral."))[2]["x"] == "R[0,inf]"
