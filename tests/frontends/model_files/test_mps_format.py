"""Tests the MPS parser against the format rules of Gurobi and CPLEX."""

import pytest

from pytest_optfidelity import diff, read_answer
from pytest_optfidelity.errors import AmbiguousAnswer, UnreadableAnswer, UnsupportedAnswer
from tests.support.cases import describe_parsed_model


def build_mps(sections="", *, header="", rows="", columns="", right_side=""):
    """Return the MPS text of `min x + 2 y` subject to `cap: x + y <= 4`, with `sections` inserted."""
    return (
        f"NAME test\n{header}ROWS\n N obj\n L cap\n{rows}COLUMNS\n x obj 1 cap 1\n y obj 2 cap 1\n{columns}"
        f"RHS\n rhs cap 4\n{right_side}{sections}ENDATA\n"
    )


@pytest.fixture
def diff_texts(tmp_path):
    def compare_texts(reference, candidate):
        (tmp_path / "reference").write_text(reference)
        (tmp_path / "candidate").write_text(candidate)
        return diff(tmp_path / "reference", tmp_path / "candidate")

    return compare_texts


@pytest.mark.parametrize(
    ("records", "is_integer", "expected"),
    [
        ("", True, "B[0,1]"),
        (" LO B z 2", True, "Z[2,inf]"),
        (" MI B z", True, "Z[-inf,inf]"),
        (" PL B z", True, "Z[0,inf]"),
        (" UP B z 1e30", True, "Z[0,inf]"),
        (" UP B z -2", False, "R[-inf,-2]"),
        (" UP B z -2\n LO B z 0", False, "R[0,-2]"),
        (" UP B z 0", False, "R[0,0]"),
        (" LI B z 2\n UI B z 5", False, "Z[2,5]"),
        (" FX z 1.5D+1", False, "R[15,15]"),
        (" FR z", False, "R[-inf,inf]"),
        (" MI z 0\n up z 3 $ a comment", False, "R[-inf,3]"),
        (" UP B z 0\n BV B z 1", False, "B[0,0]"),
    ],
)
def test_bound_records_override_default_bounds(records, is_integer, expected):
    columns = " M 'MARKER' 'INTORG'\n" * is_integer + " z cap 1\n"
    assert describe_parsed_model(build_mps(f"BOUNDS\n{records}\n", columns=columns))[2]["z"] == expected


@pytest.mark.parametrize(
    ("row_type", "value", "expected"),
    [("L", 2, (1, 3)), ("L", -2, (1, 3)), ("G", -2, (3, 5)), ("E", 2, (3, 5)), ("E", -2, (1, 3))],
)
def test_ranges_record_sets_row_bounds(row_type, value, expected):
    text = build_mps(f"RANGES\n r {value}\n", rows=f" {row_type} r\n", columns=" z r 1\n", right_side=" r 3\n")
    assert describe_parsed_model(text)[2]["z"] == "R[{},{}]".format(*expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (build_mps(right_side=" rhs obj -5\n"), "min +1x +2y +5"),
        (build_mps(header="OBJSENSE\n    MAXIMIZE\n"), "max +1x +2y"),
        (build_mps(header="OBJSENSE MAX\n").lower(), "max +1x +2y"),
        (build_mps(header="OBJSENSE MAX\n").replace("\n ", "\n"), "max +1x +2y"),
        ("  " + build_mps().replace("\n", "\n  "), "min +1x +2y"),
        (build_mps(header="OBJNAME\n other\n", rows=" N other\n", columns=" y other 7\n"), "min +7y"),
        (build_mps(rows=" N unused\n"), "min +1x +2y"),
        (build_mps("BOUNDS\n FX B Constant 1\n", columns=" Constant obj 5\n"), "min +1x +2y +5"),
        ("*SENSE:Maximize\n" + build_mps(columns=" z obj 3.000000000000e+00\n"), "max +1x +2y +3z"),
        ("*SENSE:Maximize\n" + build_mps(columns=" z obj -3.000000000000e0\n"), "max -1x -2y +3z"),
        ("*SENSE:Maximize\n" + build_mps(header="OBJSENSE MIN\n"), "min +1x +2y"),
        ("*SENSE:Minimize\n" + build_mps(), "min +1x +2y"),
    ],
)
def test_objective_is_parsed(text, expected):
    assert describe_parsed_model(text)[0] == expected


def test_fixed_format_allows_spaces_in_names():
    text = """NAME          MY MODEL
ROWS
 N  NET COST
 G  ROW 1
COLUMNS
    MARKER    'MARKER'                 'INTORG'
    COL 1     NET COST            2.   ROW 1               1.
    MARKER    'MARKER'                 'INTEND'
    COL 2     ROW 1               3.
RHS
              ROW 1               4.
BOUNDS
 UP BND 1     COL 1               7.
ENDATA
"""
    variables = {"COL 1": "Z[0,7]", "COL 2": "R[0,inf]"}
    assert describe_parsed_model(text) == ("min +2COL 1", ["+1COL 1 +3COL 2 >= 4"], variables)


@pytest.mark.parametrize(
    ("sections", "objective", "constraints"),
    [
        ("QUADOBJ\n x x 2\n x y 3", "+ [ 2 x ^ 2 + 6 x * y ] / 2", "x + y <= 4"),
        ("QSECTION obj\n x x 2\n y x 3", "+ [ 2 x ^ 2 + 6 x * y ] / 2", "x + y <= 4"),
        ("QMATRIX\n x x 2\n x y 3\n y x 3", "+ [ 2 x ^ 2 + 6 x * y ] / 2", "x + y <= 4"),
        ("QCMATRIX cap\n x x 2\n x y 3\n y x 3", "", "x + y + [ 2 x ^ 2 + 6 x * y ] <= 4"),
        ("SOS\n S1 s\n x 1\n y 2", "", "x + y <= 4\nSOS\n s: S1 :: x:1 y:2"),
        ("SOS\n S1 SOS s 1\n s x 1\n y:2", "", "x + y <= 4\nSOS\n s: S1 :: x:1 y:2"),
        ("BOUNDS\n SC B x 3\n LO B x 2", "", "x + y <= 4\nBounds\n 2 <= x <= 3\nSemi-continuous\n x"),
        ("GENCONS\n MAX g\n x\n y\n 1", "", "x + y <= 4\nGeneral Constraints\n g: x = MAX ( y , 1 )"),
    ],
)
def test_section_is_equivalent_to_lp_syntax(sections, objective, constraints, diff_texts):
    text = f"Minimize\n x + 2 y {objective}\nSubject To\n cap: {constraints}\nEnd\n"
    assert diff_texts(text, build_mps(sections + "\n")).verdict == "equivalent"


@pytest.mark.parametrize("heading", ["LAZYCONS", "USERCUTS"])
def test_lazy_constraints_and_user_cuts_are_parsed_as_rows(heading):
    text = build_mps(rows=f"{heading}\n G cut\n", columns=" x cut 1\n y cut -1\n")
    assert describe_parsed_model(text)[1] == ["+1x +1y <= 4", "+1x -1y >= 0"]


def test_indicator_variable_is_binary():
    text = build_mps("BOUNDS\n UP B x 5\n UP B y 5\n UI B k 9\nINDICATORS\n IF cap k 0\n", columns=" k obj 1\n")
    assert describe_parsed_model(text)[1:] == (["-6k +1x +1y <= 4"], {"k": "B[0,1]", "x": "R[0,5]", "y": "R[0,5]"})


def test_finding_has_line_and_text_of_row(diff_texts):
    (finding,) = diff_texts(build_mps(), build_mps().replace("cap 4", "cap 5")).findings
    assert (finding.answer_line, finding.answer, finding.reference) == (4, "cap: x + y <= 5", "cap: x + y <= 4")


@pytest.mark.parametrize(
    ("text", "error_type", "line_text"),
    [
        (build_mps(rows=" N second\n", columns=" y second 1\n"), UnsupportedAnswer, "N second"),
        (build_mps().replace("N obj", "N obj 1 -2 1e-06 0"), UnsupportedAnswer, "N obj 1 -2 1e-06 0"),
        (build_mps(right_side=" other obj 1\n"), UnsupportedAnswer, "other obj 1"),
        (build_mps("PWLOBJ\n x 1 2\n"), UnsupportedAnswer, "PWLOBJ"),
        (build_mps("GENCONS\n EXP g\n x y\n"), UnsupportedAnswer, "EXP g"),
        (build_mps("SOS\n S3 s\n x 1\n"), UnsupportedAnswer, "S3 s"),
        (build_mps(columns=" S1 s 'MARKER' 'SOSORG'\n"), UnsupportedAnswer, "S1 s 'MARKER' 'SOSORG'"),
        (build_mps() + "QMATRIX\n x x 1\nENDATA\n", UnsupportedAnswer, "QMATRIX"),
        ("*SENSE:Maximize\n" + build_mps(), AmbiguousAnswer, "*SENSE:Maximize"),
        (build_mps(columns=" y cap 2\n"), AmbiguousAnswer, "y cap 2"),
        (build_mps(right_side=" rhs cap 5\n"), AmbiguousAnswer, "rhs cap 5"),
        (build_mps("BOUNDS\n UP B x 5\n UP B x 3\n"), AmbiguousAnswer, "UP B x 3"),
        (build_mps("BOUNDS\n SC B x 0\n"), AmbiguousAnswer, "SC B x 0"),
        (build_mps("QSECTION\n x y 1\n y x 1\n"), AmbiguousAnswer, "QSECTION"),
        (build_mps("QMATRIX\n x y 1\n"), UnreadableAnswer, "QMATRIX"),
        (build_mps(header="OBJSENSE UP\n"), UnreadableAnswer, "OBJSENSE UP"),
        (build_mps(rows=" G cap\n"), UnreadableAnswer, "G cap"),
        (build_mps(columns=" z absent 1\n"), UnreadableAnswer, "z absent 1"),
        (build_mps(columns=" z cap nan\n"), UnreadableAnswer, "z cap nan"),
        (build_mps("BOUNDS\n XX B x 1\n"), UnreadableAnswer, "XX B x 1"),
        (build_mps("BOUNDS\n FX B x inf\n"), UnreadableAnswer, "FX B x inf"),
        (build_mps("INDICATORS\n IF cap x 2\n"), UnreadableAnswer, "IF cap x 2"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_parse_error_has_expected_type_and_line(text, error_type, line_text):
    with pytest.raises(UnreadableAnswer) as caught:
        read_answer(text)
    assert (caught.type, caught.value.text) == (error_type, line_text)
    assert text.split("\n")[caught.value.line - 1].strip() == line_text
