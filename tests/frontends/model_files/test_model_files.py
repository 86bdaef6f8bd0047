"""Tests the parsing of LP and MPS files exported by modeling libraries."""

import gurobipy as gp
import pulp
import pyomo.environ as pyo
import pytest

from pytest_optfidelity import UnreadableAnswer, diff, load_spec, read_answer
from tests.support.cases import describe_parsed_model, format_case_id, load_case_spec, read_expected_cases

SAMPLE_LP = """\\ A comment
MAXIMIZE obj: 3x + 2 y[a,1] - z + 4b + 5
ST
 cap_1: x + y[a,1]
   + z <= 10
 -2 <= x - y[a,1] <= 6
 x - 9 b =< 0
BOUNDS
 z free
 -3 <= z
 y[a,1] <= 7
GENERAL x
BINARY
 b
END
"""


def write_with_gurobi(path, gurobi_environment):
    model = gp.Model(env=gurobi_environment)
    x, y, z, b = model.addVar(vtype="I"), model.addVar(ub=7), model.addVar(lb=-3), model.addVar(vtype="B")
    model.setObjective(3 * x + 2 * y - z + 4 * b + 5, gp.GRB.MAXIMIZE)
    model.addConstr(x + y + z <= 10)
    model.addRange(x - y, -2, 6)
    model.addConstr(x <= 9 * b)
    model.write(str(path))


def write_with_pulp(path, gurobi_environment):
    model = pulp.LpProblem("model", pulp.LpMaximize)
    x, y = model.add_variable("x", 0, cat="Integer"), model.add_variable("y", 0, 7)
    z, b = model.add_variable("z", -3), model.add_variable("b", cat="Binary")
    model += 3 * x + 2 * y - z + 4 * b
    for row in x + y + z <= 10, x - y >= -2, x - y <= 6, x <= 9 * b:
        model += row
    model.writeLP(str(path)) if path.suffix == ".lp" else model.writeMPS(str(path))


def write_with_pyomo(path, gurobi_environment):
    m = pyo.ConcreteModel()
    m.x, m.y = pyo.Var(domain=pyo.NonNegativeIntegers), pyo.Var(bounds=(0, 7))
    m.z, m.b = pyo.Var(bounds=(-3, None)), pyo.Var(domain=pyo.Binary)
    m.profit = pyo.Objective(expr=3 * m.x + 2 * m.y - m.z + 4 * m.b + 5, sense=pyo.maximize)
    m.cap, m.link = pyo.Constraint(expr=m.x + m.y + m.z <= 10), pyo.Constraint(expr=m.x <= 9 * m.b)
    m.spread = pyo.Constraint(expr=(-2, m.x - m.y, 6))
    m.write(str(path), io_options={"symbolic_solver_labels": True})


def test_lp_file_is_parsed():
    objective, rows, variables = describe_parsed_model(SAMPLE_LP)
    assert objective == "max +4b +3x +2y[a,1] -1z +5"
    assert rows == ["+1x +1y[a,1] +1z <= 10", "+1x -1y[a,1] <= 6", "-1x +1y[a,1] <= 2", "-9b +1x <= 0"]
    assert variables == {"x": "Z[0,inf]", "y[a,1]": "R[0,7]", "z": "R[-3,inf]", "b": "B[0,1]"}


@pytest.mark.parametrize("suffix", [".lp", ".mps"])
@pytest.mark.parametrize("write", [write_with_gurobi, write_with_pulp, write_with_pyomo])
def test_library_output_is_equivalent_to_sample(write, suffix, tmp_path, gurobi_environment):
    sample_path, output_path = tmp_path / "sample.lp", tmp_path / f"output{suffix}"
    sample_path.write_text("\ufeff" + SAMPLE_LP, "utf-8", newline="\r\n")
    write(output_path, gurobi_environment)
    assert (diff(sample_path, output_path).verdict, diff(output_path, sample_path).verdict) == (
        "equivalent",
        "equivalent",
    )


def test_general_constraints_preserve_optimum(tmp_path, gurobi_environment):
    model = gp.Model(env=gurobi_environment)
    x, b = model.addVars(4, lb=-5, ub=9, name="x"), model.addVar(vtype="B", name="b")
    largest, size, semi = model.addVar(ub=6), model.addVar(), model.addVar(lb=3, ub=8, vtype="S")
    model.addConstr(largest == gp.max_(x[0], x[1], constant=1))
    model.addConstr(size == gp.abs_(x[2]))
    model.addConstr((b == 1) >> (x[0] + x[3] <= 2))
    model.addConstr(semi <= 2)
    model.addSOS(gp.GRB.SOS_TYPE1, [x[1], x[3]])
    model.setObjective(x[0] + 2 * x[1] - x[2] + size + x[3] + 7 * b + semi, gp.GRB.MAXIMIZE)
    model.write(str(tmp_path / "logic.lp"))
    model.optimize()
    assert load_spec(tmp_path / "logic.lp").references[0].optimum == pytest.approx(model.ObjVal)


@pytest.mark.parametrize(
    "case", [c for c in read_expected_cases("cases") if c["objective_value"] is not None], ids=format_case_id
)
def test_exported_lp_has_same_optimum_in_gurobi(case, tmp_path, gurobi_environment):
    path = tmp_path / "parsed.lp"
    path.write_text(read_answer(case["answer"].read_text("utf-8"), spec=load_case_spec(case["spec"])).to_lp())
    model = gp.read(str(path), gurobi_environment)
    model.optimize()
    assert model.ObjVal == pytest.approx(case["objective_value"], abs=1e-5)


@pytest.mark.parametrize("row", ["c: x + <= 3", "c: x y <= 3", "c: x + y", "c: 2 * x <= 3", "c: x + y <= 3 4"])
def test_syntax_error_quotes_row(row, tmp_path):
    valid, invalid = tmp_path / "valid.lp", tmp_path / "invalid.lp"
    valid.write_text(SAMPLE_LP)
    invalid.write_text(f"Minimize\n x\nSubject To\n {row}\nEnd\n")
    (finding,) = diff(valid, invalid).findings
    assert (finding.kind, finding.answer_line, finding.answer) == ("unreadable", 4, row)


def test_truncated_mps_is_rejected():
    with pytest.raises(UnreadableAnswer, match="ENDATA"):
        read_answer("NAME cut\nROWS\n N cost\nCOLUMNS\n x cost 1\n")


def test_pulp_variables_named_like_keywords_are_parsed(tmp_path):
    model = pulp.LpProblem("model")
    a, c = model.add_variable("a", 1), model.add_variable("c", upBound=4)
    names = [model.add_variable(name, 0, 5, "Integer") for name in ("bin", "gen", "z")]
    model += a - c + sum(names)
    model += a + c + sum(names) >= 2
    model.writeLP(str(tmp_path / "model.lp"))
    variables = describe_parsed_model((tmp_path / "model.lp").read_text())[2]
    assert variables == {"a": "R[1,inf]", "c": "R[-inf,4]"} | dict.fromkeys(("bin", "gen", "z"), "Z[0,5]")


def test_highs_lp_dialect_is_parsed():
    text = """\\ File output_path by HiGHS .lp file handler
max
 obj: +3 x +2 y[a,1] -1 z +4 b  +5
st
 r0: +1 x +1 y[a,1] +1 z <= +10
 r1lo: -1 x +1 y[a,1] <= +2
 r1up: +1 x -1 y[a,1] <= +6
 r2: +1 x -9 b <= +0
bounds
 y[a,1] <= 7
 -3 <= z
 b <= 1
bin
 b
gen
 x
semi
end
"""
    assert describe_parsed_model(text) == describe_parsed_model(SAMPLE_LP)
