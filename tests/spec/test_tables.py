"""Tests the parsing of tables with an ambiguous layout."""

import openpyxl
import pytest

from pytest_optfidelity import SpecError

ROADS = """\
description: Send.
sets: {N: towns, "A[N,N]": roads}
parameters: {"cost[A]": cost of the road}
variables: {"x[A]": {domain: binary}}
minimize: sum(cost[a] * x[a] for a in A)
instances:
  - data: {N: 3, A: %s, cost: %s}
"""
PLANTS = """\
description: Open.
sets: {P: plants, M: markets}
parameters: {"cost[P,M]": cost of a unit, "size[P]": size of the plant}
variables: {"x[P,M]": {domain: binary}}
minimize: sum(cost[p,m] * size[p] * x[p,m] for p in P for m in M)
instances:
  - data: {P: %s, M: 2, cost: %s, size: %s}
"""


def load_arc_costs(load_text, table, arcs="t.csv", cost="t.csv"):
    problem = load_text(ROADS % (arcs, cost), t=table).problem
    data = problem.serialize_instance(problem.visible_instance)
    return dict(zip(map(tuple, data["A"]), data["cost"], strict=True))


@pytest.mark.parametrize(
    "table",
    [
        "id,from,to,cost\n1,2,3,3\n2,1,2,1\n3,1,3,2",
        ",i,j,cost\n1,2,3,3\n2,1,2,1\n3,1,3,2",
        "cost,i,j\n3,2,3\n1,1,2\n2,1,3",
        "to,from,price\n3,2,3\n2,1,1\n3,1,2",
        "i,j,price\n2,3,3\n1,2,1\n1,3,2\n\nSource: our own survey",
        "town,1,2,3\n1,0,1,2\n2,,0,3\n3,,,0",
    ],
)
def test_arc_label_columns_are_detected(load_text, table):
    assert load_arc_costs(load_text, table) == {(2, 3): 3, (1, 2): 1, (1, 3): 2}


def test_flag_cells_select_arcs(load_text):
    assert load_arc_costs(load_text, "town,1,2,3\n1,0,1,0\n2,0,0,1\n3,0,0,0") == {(1, 2): 1, (2, 3): 1}
    chosen = "{table: t.csv, labels: [b, a], where: open}"
    assert load_arc_costs(load_text, "a,b,open\n1,2,1\n2,3,0", chosen, "{default: 4}") == {(2, 1): 4}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("road,i,j,cost\n1,2,3,5\n2,1,2,6\n3,1,3,7", "list them in index order with `labels`"),
        ("from,to,open,cost\n1,2,1,5\n2,3,0,6", "set `where: open`"),
        ("town,1,2,3\n1,0,5,0\n2,5,0,7\n3,0,7,0", "the value 0 is ambiguous"),
        ("1,2,3\n1,0,5,\n2,5,0,7\n3,1,7,0", "corner cell|more cells than the header"),
        ("0,1,2\n1,0,3\n2,3,0", "expected a header row"),
    ],
)
def test_ambiguous_arc_table_is_rejected(load_text, table, message):
    with pytest.raises(SpecError, match=message):
        load_arc_costs(load_text, table)


def test_headings_determine_label_column_order(load_text):
    table = "market,plant,cost\n1,1,11\n2,1,12\n1,2,21\n2,2,22"
    assert load_text(PLANTS % (2, "t.csv", "[1, 1]"), t=table).problem.visible_instance.values["cost"].tolist() == [
        [11, 12],
        [21, 22],
    ]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("P,size\nA,1\nB,2\nTotal size,3", "may be a total"),
        ("P,size\nA,1\nB,3\nAverage,2", "may be a total"),
        ("P,cost\nA,1\nB,2", "belongs to another parameter"),
        ("size,age\nA,1,2\nB,3,4", "corner cell"),
    ],
)
def test_non_data_row_or_column_is_rejected(load_text, table, message):
    with pytest.raises(SpecError, match=message):
        load_text(PLANTS % ("t.csv", "{default: 1}", "t.csv"), t=table)


def load_members(load_text, table, entry="t.csv"):
    return list(
        load_text(PLANTS % (entry, "{default: 1}", "{default: 1}"), t=table).problem.visible_instance.members["P"]
    )


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("P1\nP2\nP3", ["P1", "P2", "P3"]),
        ("Plant 1,40\nPlant 2,50", ["Plant 1", "Plant 2"]),
        ("4\n7\n9", [4, 7, 9]),
        ("Plant\nAsh\nElm", ["Ash", "Elm"]),
        ("Plant list\n\nplant\nAsh\nElm", ["Ash", "Elm"]),
        ("```csv\nage,plant\n3,Ash\n11,Elm\n```", ["Ash", "Elm"]),
        ("site\nAsh\nElm", ["Ash", "Elm"]),
        ("Site,Area\nAsh,4\nElm,5", ["Ash", "Elm"]),
        ("Site,2030,2031\nAsh,4,5\nElm,5,6", ["Ash", "Elm"]),
        (",site,size\n0,Ash,4\n1,Elm,5", ["Ash", "Elm"]),
        ("Unnamed: 0,site\n7,Ash\n2,Elm", ["Ash", "Elm"]),
        (",0\n0,Ash\n1,Elm", ["Ash", "Elm"]),
        (",plant,size\n0,11,4\n1,12,5", [11, 12]),
        (",size\n0,4\n1,5", [0, 1]),
        ("P,size\nA,1\nB,2\nC,3", ["A", "B", "C"]),
        ("P,size\nTotal Foods,1\nB,2\nC,7", ["Total Foods", "B", "C"]),
    ],
)
def test_member_list_excludes_only_header_and_row_index(load_text, table, expected):
    assert load_members(load_text, table) == expected


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("Ash\nElm\nOak", "`Ash` could be a member of `P`"),
        ("Ash,10\nElm,20", "`Ash` could be a member of `P`"),
        (",site,size\n0,11,4\n1,12,5", "the member column of `P` is ambiguous"),
        ("P,size\nTotal,3\nA,1\nB,2\nC,0", "`Total` may be a total"),
        ("P,size\nA,1\nB,5\nAll,6", "`All` may be a total"),
        ("P,size,age\nA,1,2\nB,5,2\nYhteensä,6,4", "`Yhteensä` may be a total"),
    ],
)
def test_ambiguous_member_list_is_rejected(load_text, table, message):
    with pytest.raises(SpecError, match=message):
        load_members(load_text, table)


def test_row_index_before_matrix_is_ignored(load_text):
    spec_text = (PLANTS % ("t.csv", "t.csv", "[1, 1]")).replace("M: 2", "M: {table: t.csv, header: true}")
    problem = load_text(spec_text, t=",plant,East,West\n0,Ash,1,2\n1,Elm,3,4").problem
    data = problem.serialize_instance(problem.visible_instance)
    assert (data["P"], data["M"], data["cost"]) == (["Ash", "Elm"], ["East", "West"], [[1, 2], [3, 4]])


def test_arc_list_without_header_is_rejected(load_text):
    with pytest.raises(SpecError, match="expected a header row, got the member `A`"):
        load_text((ROADS % ("t.csv", "{default: 1}")).replace("N: 3", "N: [A, B, C]"), t="A,B\nB,C\nA,C")


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(path)


def test_workbook_sheets_load_by_option_or_entry_name(load_text, tmp_path):
    costs = [["Freight in euros"], [], ["plant", 1, 2], ["Ash", 1.125, 2.0], ["Elm", 3, 1e-7]]
    write_workbook(tmp_path / "data.xlsx", Cost=costs, Plants=[["plant", "size"], ["Ash", 4], ["Elm", 5]])
    plants = "{table: data.xlsx, sheet: plants}"
    problem = load_text(PLANTS % (plants, "data.xlsx", plants)).problem
    data = problem.serialize_instance(problem.visible_instance)
    assert (data["P"], data["cost"], data["size"]) == (["Ash", "Elm"], [[1.125, 2], [3, 1e-7]], [4, 5])
    with pytest.raises(SpecError, match="sheet `P` is missing or empty; set `sheet` to one of: `Cost`, `Plants`"):
        load_text(PLANTS % ("data.xlsx", "data.xlsx", plants))


def test_corrupt_workbook_raises_spec_error(load_text, tmp_path):
    (tmp_path / "data.xlsx").write_text("plant\nAsh")
    with pytest.raises(SpecError, match="cannot read the Excel workbook"):
        load_text(PLANTS % ("data.xlsx", "{default: 1}", "{default: 1}"))
