"""Tests the LP parser against the format rules of Gurobi and CPLEX."""

import gurobipy as gp
import pytest

from pytest_optfidelity import read_answer
from pytest_optfidelity.errors import AmbiguousAnswer, UnreadableAnswer, UnsupportedAnswer
from tests.support.cases import describe_parsed_model

GUROBI_COMMENT = "\\ LP format - for model browsing.\n"


def build_lp(sections="", objective="x + y"):
    return f"Minimize\n {objective}\nSubject To\n cap: x + y <= 4\n{sections}\nEnd\n"


def test_comment_ends_at_line_break():
    text = build_lp("\\**** capacity\n d: x - y <= 2\n\\* demand *\\\n e: x - y >= 1")
    assert describe_parsed_model(text)[1] == ["+1x +1y <= 4", "+1x -1y <= 2", "+1x -1y >= 1"]


def test_lp_format_is_detected_despite_comments():
    text = "\\ENCODING=ISO-8859-1\n\\Problem name: a\n" + build_lp() + "\\* eof *\\\n"
    assert read_answer(text).model.is_from_linear_file


@pytest.mark.parametrize(
    ("bound", "expected"),
    [("Constant = 1", "min +1x +3"), ("Constant <= 1", "min +3Constant +1x"), ("Constant = 1.5", "min +3Constant +1x")],
)
def test_constant_column_is_substituted_only_if_fixed_to_one(bound, expected):
    assert describe_parsed_model(build_lp(f"Bounds\n {bound}", "x + 3 Constant"))[0] == expected


@pytest.mark.parametrize(
    ("sections", "expected"),
    [
        ("Bounds\n x <= -2", "R[0,-2]"),
        ("Bounds\n x <= 5\n x Free", "R[-inf,inf]"),
        ("Bounds\n x <= 5\n x <= 7\n -INF <= x", "R[-inf,7]"),
        (" i: x = 1 -> y <= 2\nGenerals\n x", "B[0,1]"),
        ("General Constraints\n g: y = OR ( x , z )", "B[0,1]"),
    ],
)
def test_bounds_and_domain_are_parsed(sections, expected):
    assert describe_parsed_model(build_lp(sections))[2]["x"] == expected


def test_user_cuts_are_parsed_as_rows():
    assert describe_parsed_model(build_lp("User Cuts\n u: x - y <= 1"))[1] == ["+1x +1y <= 4", "+1x -1y <= 1"]


@pytest.mark.parametrize("consequence", ["+1 x\n +2 y <= 3", "x + 2\n y <= 3", "\n x + 2 y <=\n 3"])
def test_multiline_indicator_is_parsed(consequence):
    expected = describe_parsed_model(build_lp(" i: b = 1 -> x + 2 y <= 3"))
    assert describe_parsed_model(build_lp(f" i: b = 1 -> {consequence}")) == expected


@pytest.mark.parametrize("name", ["to_New-York", "a+b", "a->b", "2nd", "a*y", "(a,b)", "gen", "Bin", "max", "End"])
def test_gurobi_name_with_operators_parses_as_one_variable(name, tmp_path, gurobi_environment):
    model = gp.Model(env=gurobi_environment)
    x, y = model.addVar(ub=3, vtype="I", name=name), model.addVar(lb=-gp.GRB.INFINITY, vtype="I", name="y")
    model.setObjective(x + 2 * y)
    model.addConstr(x - y <= 1)
    model.addConstr(x * x + x * y <= 9)
    model.write(str(tmp_path / "model.lp"))
    text = (tmp_path / "model.lp").read_text()
    variables = {
        name: value for name, value in describe_parsed_model(text)[2].items() if not name.startswith("_product")
    }
    assert variables == {name: "Z[0,3]", "y": "Z[-inf,inf]"}
    assert len(read_answer(text).model.products) == 2


@pytest.mark.parametrize("row", ["x - y<= 2", "x -y <= 2", "x - y <=2"])
def test_gurobi_dialect_without_spaces_is_parsed(row):
    assert describe_parsed_model(GUROBI_COMMENT + build_lp(f" d: {row}"))[1] == ["+1x +1y <= 4", "+1x -1y <= 2"]


def test_highs_heading_equal_to_variable_name_is_parsed():
    text = "min\n obj: +1 gen +1 bin\nst\n r0: +1 gen +1 bin >= +1\nbounds\nbin\n bin\ngen\n gen\nsemi\nend\n"
    assert describe_parsed_model(text)[2] == {"gen": "Z[0,inf]", "bin": "B[0,1]"}
    without_integers = text.replace("\n gen\n", "\n")
    assert describe_parsed_model(without_integers)[2] == {"gen": "R[0,inf]", "bin": "B[0,1]"}


@pytest.mark.parametrize(
    ("text", "error_type", "line"),
    [
        (
            build_lp(objective="multi-objectives\n a: Priority=1 Weight=1\n x").replace("\n multi", " multi"),
            UnsupportedAnswer,
            1,
        ),
        (build_lp(objective="first: x\n second: y"), UnsupportedAnswer, 1),
        (build_lp(objective="x\nMaximize\n y"), UnsupportedAnswer, 3),
        (build_lp("PWLObj\n x: (1, 1) (2, 4)"), UnsupportedAnswer, 5),
        (build_lp("General Constraints\n g: y = PWL ( x ) : (0, 1) (1, 2)"), UnsupportedAnswer, 6),
        (build_lp("General Constraints\n g: y = NORM ( 1 ) ( x )"), UnsupportedAnswer, 6),
        (build_lp(" i: b = 1 <-> x >= 1"), UnsupportedAnswer, 5),
        (build_lp(" i: b = 1 -> [ x ^ 2 ] >= 1"), UnsupportedAnswer, 5),
        (build_lp(" c: 1e16 x + y >= 1"), UnsupportedAnswer, 5),
        (build_lp(" c: x - y <= 4 x <= 3"), AmbiguousAnswer, 5),
        (GUROBI_COMMENT + build_lp(" c: 3x + y <= 4"), AmbiguousAnswer, 6),
        (GUROBI_COMMENT + build_lp(" c: x-y <= 4"), AmbiguousAnswer, 6),
        (build_lp(" i: b = 2 -> x >= 1"), UnreadableAnswer, 5),
        (build_lp(objective="x + 3 [ x ^ 2 ]"), UnreadableAnswer, 2),
        (build_lp(objective="[ x ^ 23 y * y ]"), UnreadableAnswer, 2),
        (build_lp("General Constraints\n g: y = ABS ( x , z )"), UnreadableAnswer, 6),
        (build_lp("Bounds\n 5 <= 3"), UnreadableAnswer, 6),
    ],
)
def test_parse_error_has_expected_type_and_line(text, error_type, line):
    with pytest.raises(UnreadableAnswer) as caught:
        read_answer(text)
    assert (caught.type, caught.value.line) == (error_type, line)
