"""Tests each adapter against its real library. A script that ends in an `assert` also verifies the expected optimum."""

import random

import pytest

from pytest_optfidelity.errors import UnreadableAnswer, UnsupportedAnswer
from pytest_optfidelity.ir.sparse_model import Domain

GUROBI = """
    import gurobipy as gp
    from gurobipy import GRB
    m = gp.Model()
    x, y, z = (m.addVar(ub=10, name=name) for name in "xyz")
    a, b, c = (m.addVar(vtype=GRB.BINARY, name=name) for name in "abc")
    def maximize(objective): m.setObjective(objective, GRB.MAXIMIZE); m.optimize(); return m.ObjVal
"""
COPT = """
    import coptpy as cp
    from coptpy import COPT
    m = cp.Envr().createModel()
    x, y, z = (m.addVar(ub=10, name=name) for name in "xyz")
    a, b, c = (m.addVar(vtype=COPT.BINARY, name=name) for name in "abc")
    def maximize(objective): m.setObjective(objective, COPT.MAXIMIZE); m.solve(); return m.ObjVal
"""
PULP = """
    import pulp
    m = pulp.LpProblem("m", pulp.LpMaximize)
    x, y = pulp.LpVariable("x", 0, 10), pulp.LpVariable("y", 0, 10, "Integer")
    m += 2 * x + 3 * y + 1
    m += x + 2 * y <= 13.5
"""
PYOMO = """
    import pyomo.environ as pyo
    m = pyo.ConcreteModel()
    m.x, m.y = pyo.Var(bounds=(0, 10)), pyo.Var(within=pyo.NonNegativeIntegers)
    m.o = pyo.Objective(expr=2 * m.x + 3 * m.y + 1, sense=pyo.maximize)
    m.c = pyo.Constraint(expr=m.x + 2 * m.y <= 13.5)
"""
MATHOPT = """
    from ortools.math_opt.python import mathopt
    m = mathopt.Model()
    m.delete_variable(m.add_variable())
    x, y = m.add_variable(lb=0, ub=10), m.add_integer_variable(lb=0, ub=10)
    m.maximize(2 * x + 3 * y + 1)
    m.add_linear_constraint(x + 2 * y <= 13.5)
"""
PYWRAPLP = """
    x, y = s.NumVar(0, 10, "x"), s.IntVar(0, s.infinity(), "y")
    s.Maximize(2 * x + 3 * y + 1)
    row = s.RowConstraint(1, 13.5, "row"); row.SetCoefficient(x, 1); row.SetCoefficient(y, 2)
    assert s.Solve() == s.OPTIMAL and round(s.Objective().Value()) == 26
"""
SCIPY = "import numpy as np\nfrom scipy.optimize import *"
CP_SAT = """
from ortools.sat.python import cp_model
m = cp_model.CpModel()
x, y, z = m.NewIntVar(-3, 6, "x"), m.new_int_var(0, 5, "y"), m.new_int_var(1, 7, "z")
a, b, c = m.NewBoolVar("a"), m.new_bool_var("b"), m.new_bool_var("")
def tasks():
    return [
        m.new_interval_var(x, y, z, ""),
        m.NewOptionalFixedSizeIntervalVar(y, 3, a, ""),
        m.new_optional_fixed_size_interval_var(z, 2, ~b, ""),
    ]
"""


@pytest.mark.parametrize("library", [GUROBI, COPT], ids=["gurobipy", "coptpy"])
@pytest.mark.parametrize(
    ("statements", "objective", "expected"),
    [
        ("m.addConstr(x + y == 4)", "2 * x + y + 3", 11),
        ("m.addConstr((a == 0) >> (x + 1 <= 3))", "x - 9 * a", 2),
        ("m.addGenConstrIndicator(a, True, x + y == 3)", "x + y + 18 * a", 21),
        ("m.addGenConstrMax(z, [x, y], 2)", "x + y - 3 * z", -2),
        ("m.addGenConstrMin(z, [x, y])", "x + 2 * y - 4 * z", 20),
        ("x.lb = -12; m.addGenConstrAbs(z, x)", "z - x", 20),
        ("m.addGenConstrAnd(a, [b, c])", "3 * b + 2 * c - 4 * a", 3),
        ("m.addGenConstrOr(a, [b, c])", "3 * a - b - 2 * c", 2),
        ("m.addSOS(1, [x, y, z], [1, 2, 3])", "x + 2 * y + z", 20),
        ("m.addSOS(2, [x, y, z], [1, 3, 2])", "3 * x + 2 * y + z", 40),
        ("m.addQConstr(a * x + y <= 4)", "x + y + 9 * a", 14),
        ("m.addConstr(x + y <= 12)", "a * x + y * b - 3 * a", 10),
        ("m.addConstr(x + y == [3, 5])", "x - y", 5),
        ("r = m.addConstr(x <= 1); m.addConstr(x <= 2); m.update(); m.remove(r)", "1 * x", 2),
        ("import numpy; v = m.addMVar((2, 2), ub=3); m.addConstr(v.sum() <= 7)", "v.sum()", 7),
        ("a.ub = 0", "a + b", 1),
    ],
)
def test_gurobi_and_copt_constructs_have_expected_optimum(solve_script, library, statements, objective, expected):
    assert solve_script(library, statements, f"assert abs(maximize({objective}) - {expected}) < 1e-4") == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("m.addGenConstrPWL(x, y, [1, 2, 5], [1, 6, 3]); objective = 3 * y + x", 20),
        ("m.addGenConstrPWL(x, y, [1, 2, 5], [1, 6, 3]); objective = x + 0", 8),
        ("m.addRange(x + y, 3, 5); objective = x - y", 5),
        ("s = m.addVar(3, 8, vtype=GRB.SEMICONT); m.addConstr(s + x <= 2); objective = 5 * s + x", 2),
        ("m.addConstr(z == gp.max_(x, y)); m.addConstr(z <= 3); objective = x + y", 6),
        ("m.addConstr((x == 1) >> (y <= 2)); objective = 9 * x + y", 11),
        ("m.addConstr(x <= 2); m.update(); m = m.copy(); objective = 1 * m.getVarByName('x')", 2),
    ],
)
def test_gurobi_only_constructs_have_expected_optimum(solve_script, statements, expected):
    assert solve_script(GUROBI, statements, f"assert abs(maximize(objective) - {expected}) < 1e-4") == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    "fragments",
    [
        (PULP, "m.solve(); assert pulp.LpStatus[m.status] == 'Optimal' and pulp.value(m.objective) == 26"),
        (PULP, "s = pulp.CPLEX_CMD(path='/absent'); assert s.available(); s.solve(m); assert y.varValue == 2"),
        (PULP, "m.solve(pulp.GLPK(msg=0)); print([f'{c.pi:.2f}' for c in m.constraints.values()])"),
        (PULP,),
        (PYOMO, "r = pyo.SolverFactory('cbc', executable='/absent').solve(m); pyo.assert_optimal_termination(r)"),
        (PYOMO, "s = pyo.SolverFactory('appsi_highs'); s.options['gap'] = 0; s.solve(m); assert m.y.value == 2"),
        (PYOMO, "m.dual = pyo.Suffix(); pyo.SolverFactory('glpk').solve(m); print(m.dual[m.c])"),
        (PYOMO, "s = pyo.SolverFactory('cbc'); s.version(); m.solutions.load_from(s.solve(m, load_solutions=False))"),
        (PYOMO, "from pyomo.contrib.appsi.solvers import Highs; print(Highs().solve(m).best_feasible_objective)"),
        (PYOMO, "m.off = pyo.Constraint(expr=m.x <= 0); m.off.deactivate(); m.y.fix(2)"),
        (
            PYOMO,
            "m.p = pyo.Param(initialize=9.5, mutable=True); m.b = pyo.Block(); m.b.c = pyo.Constraint(expr=m.x <= m.p)",
        ),
        (PYOMO.replace("Concrete", "Abstract"), "pyo.SolverFactory('glpk').solve(m.create_instance())"),
        (MATHOPT, "assert round(mathopt.solve(m, mathopt.SolverType.GUROBI).objective_value()) == 26"),
        (MATHOPT, "with mathopt.IncrementalSolver(m, mathopt.SolverType.GSCIP) as s: s.solve()"),
        ("from ortools.linear_solver import pywraplp", "s = pywraplp.Solver.CreateSolver('CPLEX')", PYWRAPLP),
        (
            "from ortools.linear_solver.pywraplp import Solver",
            "s = Solver('', Solver.GLPK_MIXED_INTEGER_PROGRAMMING)",
            PYWRAPLP,
        ),
    ],
)
def test_library_script_has_expected_optimum(solve_script, fragments):
    assert solve_script(*fragments) == pytest.approx(26)


def test_mathopt_exports_indicator_and_product(solve_script):
    statements = """
        b = m.add_binary_variable()
        m.add_indicator_constraint(indicator=b, activate_on_zero=True, implied_constraint=y <= 0)
        m.add_quadratic_constraint(b * x <= 1)
        assert round(mathopt.solve(m, mathopt.SolverType.GSCIP).objective_value()) == 21
    """
    assert solve_script(MATHOPT, statements) == pytest.approx(21)


def test_pyomo_disjunction_requires_transformation(read_model, solve_script):
    choice = "from pyomo.gdp import Disjunction; m.y.setub(9); m.d = Disjunction(expr=[[m.x <= 1], [m.y <= 0]])"
    assert solve_script(PYOMO, choice, "pyo.TransformationFactory('gdp.bigm').apply_to(m)") == pytest.approx(21)
    with pytest.raises(UnreadableAnswer, match="Disjunct"):
        read_model(PYOMO, choice)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("linprog([-2, -3], A_ub=[[1, 2]], b_ub=[13], bounds=(0, 10))", -24.5),
        ("linprog([1, 1], [[-1, 0]], [5], [[0, 2]], [3], [(None, None), (0, None)])", -3.5),
        ("linprog([-1], A_ub=[[2]], b_ub=3, integrality=1)", -1),
        ("linprog([1, 2], A_ub=np.empty((0, 2)), b_ub=[], bounds=None)", 0),
        ("milp([-2, -3], constraints=LinearConstraint([1, 2], ub=13), integrality=[0, 1], bounds=Bounds(0, 10))", -24),
        ("milp([1, 1], constraints=([[1, 2]], 3, 9))", 1.5),
        ("milp([1], constraints=[LinearConstraint([1], n) for n in (1, 3, 2)])", 3),
        ("milp([1], constraints=LinearConstraint([1], 1), integrality=2, bounds=(4, 9))", 4),
    ],
)
def test_scipy_calls_have_expected_optimum(solve_script, call, expected):
    assert solve_script(SCIPY, f"assert abs({call}.fun - {expected}) < 1e-6") == pytest.approx(expected)


@pytest.mark.parametrize(
    "statements",
    [
        "m.Add(x + y <= 3).OnlyEnforceIf([a, b.Not()]); m.add(x != y).only_enforce_if(c)",
        "m.add(m.new_int_var_from_domain(cp_model.Domain.from_values([1, 4]), 'w') == x + m.new_constant(2))",
        "m.add_bool_or(a, ~b).only_enforce_if(c); m.add_implication(a, b); m.add_bool_and(c, True).only_enforce_if(a)",
        "m.add_exactly_one(a, b, ~c)",
        "m.add_at_most_one(a, b, c); m.add_assumption(~a)",
        "m.add_bool_xor(a, b, c)",
        "m.AddMaxEquality(z, [x, y + 1])",
        "m.add_min_equality(x, [y, z - 3])",
        "m.add_abs_equality(z, x - y)",
        "m.add_multiplication_equality(y, [a, x])",
        "m.add_all_different(x, y, z)",
        "m.add_element(y, [4, z, 2], x)",
        "m.add_allowed_assignments([x, y], [(1, 2), (3, 0), (-2, 5)])",
        "m.add_forbidden_assignments([a, y], [(1, 5), (0, 0), (0, 5), (1, 0)])",
        "m.add_circuit([(0, 1, a), (1, 0, a), (1, 2, b), (2, 0, b), (0, 2, c), (2, 1, c), (2, 2, m.new_bool_var(''))])",
        "m.add_circuit([(0, 1, a), (1, 0, a), (2, 3, b), (3, 2, b), (0, 0, ~a), (1, 1, ~a), (2, 2, ~b), (3, 3, ~b)])",
        "m.add_multiple_circuit([(0, 1, a), (1, 0, a), (0, 2, b), (2, 0, b), (1, 2, c), (2, 1, c)])",
        "m.add_no_overlap(tasks())",
        "m.add_no_overlap_2d(tasks(), tasks()[::-1])",
        "m.add_cumulative(tasks(), [2, 2, 1], 3)",
        "m.add_cumulative(tasks(), [y, 3, 2], z)",
    ],
)
def test_cp_sat_translation_matches_cp_sat_optimum(solve_script, statements):
    rng = random.Random(statements)
    for sense, constant in ("Maximize", 2), ("minimize", 2), ("maximize", 0.5), ("Minimize", -1):
        objective = " + ".join(f"{rng.randint(-5, 5)} * {name}" for name in "xyzabc")
        script = f"{CP_SAT}{statements}\nm.{sense}({objective} + {constant})\n"
        script += "s = cp_model.CpSolver()\nassert s.Solve(m) == cp_model.OPTIMAL"
        exec(script, names := {})
        assert solve_script(script) == pytest.approx(names["s"].objective_value), objective


@pytest.mark.parametrize(
    ("library", "statement", "cause"),
    [
        (GUROBI, "m.addGenConstrExp(x, y)", "GENCONSTR_EXP"),
        (GUROBI, "m.addGenConstrPWL(x, y, [0, 1, 1, 2], [0, 2, 5, 6])", "discontinuous"),
        (GUROBI, "m.addConstr(y == gp.nlfunc.sqrt(x))", "GENCONSTR_NL|nonlinear"),
        (GUROBI, "m.setObjective(gp.nlfunc.sqrt(x))", "nonlinear"),
        (GUROBI, "m.setObjectiveN(x, 0); m.setObjectiveN(y, 1)", "multiple objectives"),
        (GUROBI, "m.Params.LazyConstraints = 1; m.optimize(lambda model, where: model.cbLazy(x <= 1))", "callback"),
        (COPT, "m.addLazyConstr(x <= 1)", "lazy"),
        (COPT, "m.addCone([x, y], COPT.CONE_QUAD)", "cone"),
        (COPT, "m.addNlConstr(cp.nl.exp(x) <= 2)", "nonlinear"),
        (PULP, "m.sequentialSolve([x, y])", "multiple objectives"),
        (PYOMO, "m.n = pyo.Constraint(expr=pyo.exp(m.x) <= 2)", "nonlinear"),
        (PYOMO, "m.second = pyo.Objective(expr=m.x)", "multiple objectives"),
        (MATHOPT, "m.add_maximization_objective(x, priority=1)", "auxiliary objectives"),
        (CP_SAT, "m.add_inverse([a, b], [b, c])", "inverse"),
        (CP_SAT, "m.new_int_var(3, 1, 'empty')", "CP-SAT validation error"),
        (SCIPY, "minimize(lambda x: x[0], [1])", "scipy through an interface"),
    ],
)
def test_unsupported_construct_is_rejected(read_model, library, statement, cause):
    with pytest.raises(UnsupportedAnswer, match=cause):
        read_model(library, statement)


def test_lp_solver_with_integer_variables_adds_note(read_model):
    model = read_model("""
        from ortools.linear_solver import pywraplp
        s = pywraplp.Solver.CreateSolver("GLOP")
        s.Maximize(s.IntVar(0, 2.5, "x"))
        s.Solve()
    """)
    assert list(model.domains) == [Domain.INTEGER]
    assert "ignores integrality" in model.notes[0]


def test_gurobi_piecewise_linear_objective_replaces_linear_cost(solve_script):
    statements = "m.setObjective(9 * x + y, GRB.MAXIMIZE); m.setPWLObj(x, [0, 2, 4], [0, 6, 5]); m.optimize()"
    assert solve_script(GUROBI, statements, "assert round(m.ObjVal) == 16") == pytest.approx(16)
