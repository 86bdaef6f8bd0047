"""Tests that PuLP 3 and PuLP 4 scripts both run with either version installed."""

import pytest

from pytest_optfidelity.errors import UnreadableAnswer

VERSION3_VARIABLES = """
    from pulp import *
    x, y = LpVariable("x", 0, 10), LpVariable(name="y", lowBound=0, upBound=10, cat=LpInteger)
    m = LpProblem("m", LpMaximize)
"""
VERSION4_VARIABLES = """
    from pulp import *
    m = LpProblem("m", LpMaximize)
    x, y = m.add_variable("x", 0, 10), m.add_variable_dicts("y", [1], 0, 10, "Integer")[1]
"""
MODEL = "m += 2 * x + 3 * y + 1, 'profit'\nm += x + 2 * y <= 13.5, 'hours'"


@pytest.mark.parametrize("variables", [VERSION3_VARIABLES, VERSION4_VARIABLES], ids=["pulp3", "pulp4"])
@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("assert LpStatus[m.solve(PULP_CBC_CMD(msg=False))] == 'Optimal' and m.status == LpStatusOptimal", 26),
        ("stats = m.solve(COIN_CMD()); assert stats.status == LpSolveStatus.Optimal and stats.objective == 26", 26),
        ("m.solve(getSolver('PULP_CBC_CMD')); assert {v.varValue for v in m.variables()} == {9.5, 2}", 26),
        ("m += x == y", 21),
        ("import numpy; m += x + numpy.int64(1) <= numpy.int64(1)", 19),
        ("m += LpConstraint(LpAffineExpression([(x, 1), (y, 1)]), LpConstraintLE, 'total', 1)", 4),
        ("m.constraints['hours'].changeRHS(2); assert len(m.constraints()) == 1", 5),
        ("m.objective += 4; m.writeLP('m.lp'); print(m)", 30),
        ("m = m.deepcopy(); m += x <= 0; m.solve()", 19),
        ("b = LpVariable.dicts('b', (range(2), 'ab'), cat='Binary'); m += x <= lpSum(b)", 23),
        ("b = LpVariable('b', 0, 5, LpBinary); m += x <= b", 21),
        ("m.sos1['choice'] = {x: 1, y: 2}", 21),
    ],
)
def test_pulp_3_and_4_scripts_have_expected_optimum(solve_script, variables, statements, expected):
    assert solve_script(variables, MODEL, statements) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("statements", "message"),
    [("m += x <= 1, 'hours'", "overlapping constraint names"), ("m += LpVariable('x') <= 1; m.solve()", "Repeated")],
)
def test_duplicate_name_raises_pulp_error(read_model, statements, message):
    with pytest.raises(UnreadableAnswer, match=message):
        read_model(VERSION3_VARIABLES, MODEL, statements)
