import pickle

import pytest

from pytest_optfidelity import SpecError
from pytest_optfidelity.spec.metadata import read_spec_metadata
from tests.support.project import extract_doc_examples

HEAD = """\
description: Ship.
sets: {P: plants, M: markets}
parameters:
  cost[P,M]: cost of a unit
  demand[M]: units needed
  fee: cost of the contract
variables:
  x[P,M]: {domain: continuous, about: units shipped}
minimize: fee + sum(cost[p,m] * x[p,m] for p in P for m in M)
constraints:
  demand: sum(x[p,m] for p in P) >= demand[m] for m in M
  nonnegative: x[p,m] >= 0 for p in P for m in M
instances:
  - data:
"""
DATA = {
    "P": "[Köln, Lyon]",
    "M": "[East, West, North]",
    "cost": "[[1.5, 2, 1000], [4, 2, 2]]",
    "demand": "[10, 0, 30]",
    "fee": "7",
}
EXPECTED = {
    "P": ["Köln", "Lyon"],
    "M": ["East", "West", "North"],
    "cost": [[1.5, 2, 1000], [4, 2, 2]],
    "demand": [10, 0, 30],
    "fee": 7,
}
MATRIX = "plant,East,West,North\nKöln,1.5,2,1000\nLyon,4,2,2\n"
LONG = "plant,market,cost\nKöln,East,1.5\nKöln,West,2\nKöln,North,1000\nLyon,East,4\nLyon,West,2\nLyon,North,2\n"


def make_spec_text(**changes):
    return HEAD + "".join(f"      {name}: {value}\n" for name, value in (DATA | changes).items())


def get_visible_data(spec):
    return spec.problem.serialize_instance(spec.problem.visible_instance)


@pytest.mark.parametrize(
    "changes",
    [
        {"demand": "{North: 30, East: 10, West: 0}"},
        {"demand": "{default: 0, north: 3e1, EAST: 10}"},
        {"cost": "{Lyon: [4, 2, 2], Köln: {East: 1.5, West: 2, North: 1e3}}"},
        {"cost": "{Ko\u0308ln: {East: 1.5, North: 1000}, Lyon: {East: 4}, default: 2}"},
        {"cost": "{default: 2, Köln: {East: 1.5, West: 2, default: 1000}, Lyon: {East: 4}}"},
    ],
)
def test_values_load_from_label_mappings(load_text, changes):
    assert get_visible_data(load_text(make_spec_text(**changes))) == EXPECTED


@pytest.mark.parametrize(
    ("changes", "line", "cause"),
    [
        ({"demand": "{East: 1, West: 2}"}, 18, "missing value of `demand` for `North`"),
        ({"demand": "{Nroth: 1, default: 2}"}, 18, "`Nroth` is not a member of `M`; did you mean `North`"),
        ({"demand": "{East: 1, east: 1, default: 2}"}, 18, "duplicate label `east`"),
        ({"demand": "{default: none}"}, 18, "expected a number in `demand`, got `none`"),
        ({"demand": "{between: [1, 2]}"}, 18, "ranges are allowed only under `random`"),
        ({"demand": "absent.csv"}, 18, "file `.*` not found"),
        ({"demand": "{table: t.csv, colum: a}"}, 18, "unknown key `colum`; did you mean `column`"),
        ({"P": "2000", "M": "2000", "cost": "{default: 1}"}, 17, "exceeds the limit"),
    ],
)
def test_invalid_data_reports_line_and_cause(load_text, changes, line, cause):
    with pytest.raises(SpecError, match=rf"spec\.yaml:{line}: .*{cause}"):
        load_text(make_spec_text(**changes))


@pytest.mark.parametrize(
    "table",
    [
        MATRIX,
        LONG,
        "\ufeff" + MATRIX.replace("\n", "\r\n"),
        MATRIX.replace("plant", ""),
        MATRIX.replace(",", "\t"),
        MATRIX.replace(",", " , ").upper(),
        MATRIX.replace("1000", "1e3"),
        MATRIX.replace("1000", '"1,000"'),
        MATRIX.replace("1000", "1\xa0000"),
        MATRIX.replace("1.5", '"1,5"'),
        MATRIX.replace(",", ";").replace("1.5", "1,5").replace("1000", "1.000"),
        "sep=;\n" + LONG.replace(",", ";").replace("1.5", "1,5"),
        "Freight, in euros\nMay,,,\n\n" + MATRIX.replace("\n", "\n,,,\n\n"),
        "Freight, in euros\n" + LONG.replace(",", ";"),
        "".join(f",{line},\n" for line in LONG.splitlines()),
        "".join("{2},{0},{1}\n".format(*line.split(",")) for line in LONG.splitlines()),
        "market,Lyon,Köln\nNorth,2,1000\nEast,4,1.5\nWest,2,2\n",
        "".join("{1},{0},{2},note\n".format(*line.split(",")) for line in LONG.splitlines()),
        "".join("{2},{1},{0}\n".format(*line.split(",")) for line in LONG.replace("plant,market", "P,M").splitlines()),
    ],
)
def test_table_format_variants_load_same_data(load_text, table):
    assert get_visible_data(load_text(make_spec_text(cost="costs.csv"), costs=table)) == EXPECTED


def test_sets_and_scalars_load_from_tables(load_text):
    spec = load_text(
        make_spec_text(
            P="costs.csv",
            M="{table: costs.csv, header: true}",
            cost="costs.csv",
            demand="{table: markets.csv, labels: name, column: Units needed, default: 0}",
            fee="terms.csv",
        ),
        costs=MATRIX,
        markets="units needed,name,size\n30,North,1\n10,East,2\n,West,3\n",
        terms="name,value\nrate,2\nfee,7\n",
    )
    assert get_visible_data(spec) == EXPECTED


@pytest.mark.parametrize(
    ("table", "line", "cause"),
    [
        (MATRIX.replace(",", ";").replace("1.5", "1,500"), 2, "`1,500` is ambiguous .1500 or 1.5.; set `decimal"),
        (MATRIX.replace(",", ";").replace("1.5", "1.500"), 2, "`1.500` is ambiguous .1.5 or 1500"),
        (MATRIX.replace("1.5", "1,5"), 2, "more cells than the header"),
        (MATRIX.replace("1.5", "15%"), 2, "expected a number in column `East`, got `15%`"),
        (MATRIX.replace("1.5", "1e999"), 2, "too large"),
        (MATRIX + "Total,5,4,1002\n", 4, "`Total` is not a member of `P`"),
        (MATRIX.replace("West", "Wset"), 1, "`Wset` is not a member of `M`"),
        (LONG + "Lyon,West,3\n", 8, "conflicting values of `cost` for `Lyon, West`: 2 and 3"),
        (LONG.partition("\n")[2], 1, "expected a header row"),
        (MATRIX.encode("cp1252"), 2, "save the file as UTF-8"),
    ],
)
def test_invalid_table_reports_line_and_cause(load_text, table, line, cause):
    with pytest.raises(SpecError, match=rf"costs\.csv:{line}: .*{cause}"):
        load_text(make_spec_text(cost="costs.csv"), costs=table)


def test_total_row_is_rejected_as_member(load_text):
    with pytest.raises(SpecError, match=r"costs\.csv:4: the row `Total` may be a total"):
        load_text(make_spec_text(P="costs.csv", cost="costs.csv"), costs=MATRIX + "Total,5.5,4,1002\n")


def test_decimal_option_resolves_ambiguous_number(load_text):
    table = MATRIX.replace(",", ";").replace("1.5", "1,500")
    assert get_visible_data(load_text(make_spec_text(cost='{table: costs.csv, decimal: ","}'), costs=table)) == EXPECTED


def test_digest_includes_tables_and_ignores_line_endings(load_text):
    tables = MATRIX, MATRIX.replace("\n", "\r\n"), MATRIX.replace("4", "5")
    first, same, other = (load_text(make_spec_text(cost="costs.csv"), costs=table).digest for table in tables)
    assert first == same != other


def test_symmetric_matrix_is_completed_from_one_triangle(load_text):
    spec = load_text("""
        description: Far.
        sets: {N: towns}
        parameters: {"d[N,N]": distance}
        symmetric: d
        variables: {z: {domain: continuous}}
        minimize: z
        constraints: {above: "z >= d[i,j] for i in N for j in N"}
        instances: [{data: {N: 3, d: {1: {2: 4, 3: 5}, 3: {2: 6}, default: 0}}}]
        """)
    assert get_visible_data(spec)["d"] == [[0, 4, 5], [4, 0, 6], [5, 6, 0]]


RANDOM = """\
random:
  count: 2
  seed: 5
  data:
    M: {between: [2, 4]}
    cost: {between: [-1, 9]}
    demand: {1: 0, default: {between: [0.5, 9.0]}}
"""


def test_random_instances_are_reproducible(load_text):
    problem = load_text(make_spec_text() + RANDOM).problem
    assert [problem.serialize_instance(data) for data in problem.instances] == [
        EXPECTED,
        EXPECTED | {"M": [1, 2, 3, 4], "cost": [[6, 3, 5, 1], [3, 1, 2, 9]], "demand": [0, 1.6, 1.8, 5.9]},
        EXPECTED | {"M": [1, 2], "cost": [[1, 2], [6, 3]], "demand": [0, 5.8]},
    ]


def test_random_draws_without_optimum_are_skipped(load_text):
    spec = load_text(make_spec_text() + RANDOM.replace("count: 2", "count: 12"))
    assert len(spec.references) == 13
    # A negative cost would make the reference unbounded.
    assert min(data.values["cost"].min() for data in spec.problem.instances) == 0
    assert len(read_spec_metadata(spec.path).problem.instances) == 1
    assert [item.optimum for item in pickle.loads(pickle.dumps(spec)).references] == [
        item.optimum for item in spec.references
    ]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[-1, 9]", "[-9, -1]", "only 0 of 100 random draws have an optimum.*the reference is unbounded on 100"),
        ("[-1, 9]", "[9, 1]", "lower bound 9 exceeds the upper bound 1"),
        ("[-1, 9]", "[1]", "in `cost.between.1`"),
        ("[-1, 9]}", "[1.2, 1.4], decimals: 0}", "no number with 0 decimals"),
        ("    cost: {between: [-1, 9]}\n", "", "`cost` must be listed under `random`, because its index set `M`"),
        ("    cost:", "    costs:", "unknown key `costs`"),
    ],
)
def test_invalid_range_reports_cause(load_text, old, new, cause):
    with pytest.raises(SpecError, match=cause):
        load_text(make_spec_text() + RANDOM.replace(old, new))


def test_documented_arc_and_range_examples_load(load_text):
    arcs, random = (text for text in extract_doc_examples("specs.md", "yaml") if "A[N,N]" in text or "density" in text)
    assert len(load_text(arcs + random).references) == 4
