"""Tests a correct and a faulty script per library, and the constructs of CVXPY, PySCIPOpt, highspy, docplex, linopy."""

import pytest

from pytest_optfidelity import load_spec, score
from pytest_optfidelity.errors import UnsupportedAnswer

SPEC = """\
description: Make chairs and tables.
variables:
  chairs: {domain: continuous, about: chairs made}
  tables: {domain: integer, about: tables made}
maximize: 2 * chairs + 3 * tables + 1
constraints:
  hours: chairs + 2 * tables <= 13.5
  limits: [0 <= chairs <= 10, 0 <= tables <= 10]
"""
TOUR_SPEC = """\
description: Visit all towns in one tour.
sets: {N: towns}
parameters: {"distance[N,N]": distance}
variables:
  x[N,N]: {domain: binary, about: the leg is used}
  order[N]: {domain: continuous, about: position in the tour, auxiliary: true}
minimize: sum(distance[i,j] * x[i,j] for i in N for j in N if i != j)
constraints:
  leave: sum(x[i,j] for j in N if j != i) == 1 for i in N
  enter: sum(x[i,j] for i in N if i != j) == 1 for j in N
  connected: order[j] >= order[i] + 1 - 4 * (1 - x[i,j]) for i in N for j in N if i > 1 and j > 1 and i != j
instances: [{data: {N: 4, distance: [[0, 1, 9, 8], [2, 0, 7, 11], [12, 13, 0, 3], [14, 15, 4, 0]]}}]
"""
# Each script has the variables x and y, the row x + 2 y <= LIMIT, and a last line that solves the model.
SCRIPTS = {
    "cvxpy": """import cvxpy as cp
x, y = cp.Variable(nonneg=True), cp.Variable(integer=True, bounds=[0, 10])
objective, rows = 2 * x + 3 * y + 1, [x <= 10]
rows.append(x + 2 * y <= LIMIT)
m = cp.Problem(cp.Maximize(objective), rows); m.solve(solver=cp.GLPK_MI); print(m.status, f"{x.value:.1f}", m.value)""",
    "pyscipopt": """import pyscipopt as scip
m = scip.Model(); x = m.addVar("x", ub=10); y = m.addVar(vtype="I", ub=10)
m.setObjective(2 * x + 3 * y + 1, "maximize")
m.addCons(x + 2 * y <= LIMIT)
m.optimize(); print(m.getVal(x))""",
    "highspy": """import highspy
m = highspy.Highs(); x = m.addVariable(ub=10); y = m.addIntegral(ub=10, name="y")
m.setObjective(2 * x + 3 * y + 1, highspy.ObjSense.kMaximize)
m.addConstr(x + 2 * y <= LIMIT)
m.run(); print(m.val(x))""",
    "docplex": """from docplex.mp.model import Model
m = Model(); x = m.continuous_var(ub=10, name="x"); y = m.integer_var(ub=10)
m.maximize(2 * x + 3 * y + 1)
m.add_constraint(x + 2 * y <= LIMIT)
s = m.solve(); print(x.solution_value, s[y], m.objective_value, m.solve_details.status); m.get_cplex()""",
    "linopy": """import linopy
m = linopy.Model(); x = m.add_variables(0, 10, name="x"); y = m.add_variables(0, 10, integer=True)
m.add_objective(2 * x + 3 * y, sense="max")
m.add_constraints(x + 2 * y <= LIMIT)
m.solve(solver_name="gurobi"); print(m.solution)""",
    "gurobipy": """import gurobipy as gp
m = gp.Model(); x = m.addVar(ub=10); y = m.addVar(ub=10, vtype="I")
m.setObjective(2 * x + 3 * y + 1, gp.GRB.MAXIMIZE)
m.addConstr(x + 2 * y <= LIMIT)
m.optimize()""",
    "coptpy": """import coptpy as cp
m = cp.Envr().createModel(); x = m.addVar(ub=10); y = m.addVar(ub=10, vtype=cp.COPT.INTEGER)
m.setObjective(2 * x + 3 * y + 1, cp.COPT.MAXIMIZE)
m.addConstr(x + 2 * y <= LIMIT)
m.solve()""",
    "pulp": """import pulp
m = pulp.LpProblem("m", pulp.LpMaximize); x = pulp.LpVariable("x", 0, 10); y = pulp.LpVariable("y", 0, 10, "Integer")
m += 2 * x + 3 * y + 1
m += x + 2 * y <= LIMIT
m.solve()""",
    "pyomo": """import pyomo.environ as pyo
m = pyo.ConcreteModel(); m.x = pyo.Var(bounds=(0, 10)); m.y = pyo.Var(bounds=(0, 10), within=pyo.Integers)
m.profit = pyo.Objective(expr=2 * m.x + 3 * m.y + 1, sense=pyo.maximize)
m.hours = pyo.Constraint(expr=m.x + 2 * m.y <= LIMIT)
pyo.SolverFactory("glpk").solve(m)""",
    "pywraplp": """from ortools.linear_solver import pywraplp
m = pywraplp.Solver.CreateSolver("SCIP"); x = m.NumVar(0, 10, "x"); y = m.IntVar(0, 10, "y")
m.Maximize(2 * x + 3 * y + 1)
m.Add(x + 2 * y <= LIMIT)
m.Solve()""",
    "mathopt": """from ortools.math_opt.python import mathopt
m = mathopt.Model(); x = m.add_variable(lb=0, ub=10); y = m.add_integer_variable(lb=0, ub=10)
m.maximize(2 * x + 3 * y + 1)
m.add_linear_constraint(x + 2 * y <= LIMIT)
mathopt.solve(m, mathopt.SolverType.GSCIP)""",
    "scipy": """from scipy.optimize import linprog
costs = [-2, -3]
rows = [[1, 2]]
linprog(costs, rows, [LIMIT], bounds=(0, 10), integrality=[0, 1])""",
}


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    path = tmp_path_factory.mktemp("specs") / "furniture.yaml"
    path.write_text(SPEC)
    return load_spec(path)


def insert_statements(library, statements):
    *lines, solve_line = SCRIPTS[library].replace("LIMIT", "13.5").split("\n")
    return "\n".join([*lines, statements, solve_line])


@pytest.mark.parametrize("library", SCRIPTS)
def test_correct_script_is_equivalent_and_faulty_row_is_located(spec, library):
    correct, faulty = (score(spec, SCRIPTS[library].replace("LIMIT", limit)) for limit in ("13.5", "15"))
    assert (correct.verdict, faulty.verdict) == ("equivalent", "different"), correct.reason
    findings = [finding for finding in faulty.findings if finding.kind != "objective"]
    assert [(finding.kind, finding.component, finding.answer_line) for finding in findings] == [("altered", "hours", 4)]


@pytest.mark.parametrize(
    ("library", "statements", "expected"),
    [
        ("cvxpy", "rows.append(cp.abs(x - 2) + cp.pos(y - 4) <= 1)", 20),
        ("cvxpy", "objective = cp.minimum(x, y) - cp.norm1(cp.hstack([x, y - 1])) / 4", 2.25),
        (
            "cvxpy",
            "v = cp.Variable((2, 3), boolean=True); rows.append(cp.sum(v, axis=0) <= [1, 2, 0])\n"
            "objective += cp.sum(v[:, 1:] @ [1, 7])",
            28,
        ),
        ("cvxpy", "rows.append(cp.cumsum(cp.hstack([y, x])) <= [1, 4])", 10),
        ("cvxpy", "p = cp.Parameter(value=3.0); rows.append(x <= p)", 22),
        ("cvxpy", "objective = 5 - cp.sum_squares(cp.hstack([x - 1, y - 2.5]))", 4.75),
        ("cvxpy", "import numpy; objective = 4 * x - cp.quad_form(cp.hstack([x, y]), numpy.eye(2)) - cp.square(x)", 2),
        ("pyscipopt", "b = m.addVar(vtype='B', obj=-9); m.addConsIndicator(x <= 1, b, activeone=False)", 21),
        ("pyscipopt", "b = m.addVar(vtype='B', obj=9); m.addConsIndicator(x + y >= 12, b)", 26),
        ("pyscipopt", "m.addConsSOS1([x, y])", 21),
        ("pyscipopt", "m.addCons(x * x + x <= 2)", 21),
        ("pyscipopt", "v = m.addMatrixVar(2, ub=4, obj=1); m.addMatrixCons(v <= 3); m.addConss([x <= 1])", 27),
        ("highspy", "v = m.addVariables(2, ub=3, obj=1); m.addConstrs(v[i] <= i for i in range(2))", 27),
        ("highspy", "import numpy; m.addRow(0, 1, 1, numpy.array([0]), numpy.array([1.0]))", 21),
        ("highspy", "m.maximize(2 * x + 3 * y + 1)", 26),
        ("docplex", "m.add(m.max(x, y, 2) <= 3)", 16),
        ("docplex", "m.add(m.min(x, y) >= 4); m.add(m.abs(x - y) <= 1)", 23),
        ("docplex", "b = m.binary_var(); m.add_indicator(b, x <= 1, 0); m.maximize(2 * x + 3 * y - 9 * b)", 20),
        ("docplex", "m.add(y != 2); m.add_range(0, x, 9.5)", 25),
        ("docplex", "m.add(m.if_then(y <= 4, x <= 1))", 23),
        ("docplex", "m.add_sos1([x, y])", 21),
        ("docplex", "m.maximize(m.piecewise(0, [(0, 0), (4, 8)], -1)(x) + y)", 12),
        ("docplex", "v = m.continuous_var_dict('ab', ub=2); m.add_constraints(x <= v[k] for k in v)", 22),
        (
            "linopy",
            "import pandas; v = m.add_variables(0, 3, coords=[pandas.Index(['a', 'b'], name='k')])\n"
            "m.add_constraints(v - x >= 0)",
            21,
        ),
        ("linopy", "m.add_objective(4 * x - x * x, sense='max', overwrite=True)", 4),
    ],
)
def test_construct_has_expected_optimum(solve_script, library, statements, expected):
    assert solve_script(insert_statements(library, statements)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("library", "statements"),
    [
        ("cvxpy", "rows.append(cp.exp(x) <= 9)"),
        ("cvxpy", "cp.Problem(cp.Maximize(x), [x / (y + 1) <= 9]).solve(qcp=True)"),
        ("pyscipopt", "m.addCons(scip.exp(x) <= 9)"),
        ("pyscipopt", "m.addConsCardinality([x, y], 1)"),
        ("docplex", "m.minimize_static_lex([x, y])"),
        ("linopy", "m.add_sos_constraints(x, sos_type=1, sos_dim='k')"),
    ],
)
def test_unsupported_construct_raises_unsupported_answer(read_model, library, statements):
    with pytest.raises(UnsupportedAnswer):
        read_model(insert_statements(library, statements))


@pytest.mark.parametrize("import_line", ["from mip import Model", "from docplex.cp.model import CpoModel as Model"])
def test_unsupported_library_is_undecided(spec, import_line):
    result = score(spec, f"```python\n{import_line}\nm = Model()\n```")
    assert (result.verdict, result.undecided_cause, result.reward) == ("undecided", "unsupported", None)


def test_array_variables_use_python_name_and_indices(read_model):
    statements = "ship = cp.Variable((2, 2)); stock = {'a': cp.Variable(1)}; rows.append(ship <= stock['a'])"
    columns = read_model(insert_statements("cvxpy", statements)).columns[2:]
    assert [(column.family, *column.index) for column in columns] == [
        *(("ship", row, column) for row in range(2) for column in range(2)),
        ("stock", "a", 0),
    ]


def test_cp_sat_circuit_is_equivalent_to_tour_and_multiple_circuit_is_not(tmp_path):
    (tmp_path / "tour.yaml").write_text(TOUR_SPEC)
    spec = load_spec(tmp_path / "tour.yaml")
    script = """from ortools.sat.python import cp_model
def build_model(data):
    distance = data["distance"]
    nodes, m = range(len(distance)), cp_model.CpModel()
    x = {(i, j): m.new_bool_var(f"x_{i}_{j}") for i in nodes for j in nodes if i != j}
    m.add_circuit([(i, j, arc) for (i, j), arc in x.items()])
    m.minimize(sum(distance[i][j] * arc for (i, j), arc in x.items()))
    return m
"""
    verdicts = [
        score(spec, script.replace("add_circuit", name)).verdict for name in ("add_circuit", "add_multiple_circuit")
    ]
    assert verdicts == ["equivalent", "different"]
