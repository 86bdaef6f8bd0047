"""Seeded random models, and writers that export them through modeling libraries."""

import math
from random import Random
from typing import NamedTuple

import gurobipy as gp
import pulp
import pyomo.environ as pyo
import pyscipopt

NAMES = ("x", "flow_1", "gen", "Bin", "e1", "y(2)", "max_1", "RHS", "S1", "st", "cost_of_a_long_variable_name")


class Variable(NamedTuple):
    name: str
    # Gurobi's type: continuous, integer, binary, semi-continuous or semi-integer.
    vtype: str
    lower: float
    upper: float


class Expression(NamedTuple):
    linear: dict[int, float]
    quadratic: dict[tuple[int, int], float]

    def evaluate_terms(self, values):
        products = (value * values[first] * values[second] for (first, second), value in self.quadratic.items())
        return sum(value * values[index] for index, value in self.linear.items()) + sum(products)


class RandomModel:
    """A bounded model that uses a random subset of `features`. Its linear rows are feasible at a random point."""

    def __init__(self, seed, features):
        self._random = random = Random(seed)
        self.features = {feature for feature in sorted(features) if random.random() < 0.5}
        self.variables = [Variable("b", "B", 0, 1), *map(self._draw_variable, random.sample(NAMES, 5))]
        point = [min(variable.upper, max(variable.lower, 0)) for variable in self.variables]
        # (expression, lower, upper). An infinite bound is replaced by a row.
        self.rows = [
            (Expression({index: 1}, {}), *bounds)
            for index, variable in enumerate(self.variables)
            for bounds, bound in (((-9, math.inf), variable.lower), ((-math.inf, 9), variable.upper))
            if math.isinf(bound)
        ]
        for index in range(4):
            expression = self._draw_expression(index == 0 and "quadratic" in self.features)
            value = expression.evaluate_terms(point)
            slacks = [(math.inf, 6), (4.5, math.inf), (math.inf, 9), (3, 7)] + [(0, 0)] * (index == 1)
            lower_slack, upper_slack = random.choice(slacks[:3] if expression.quadratic else slacks)
            self.rows.append((expression, value - lower_slack, value + upper_slack))
        self.objective = self._draw_expression("quadratic" in self.features)
        self.objective.linear.update({index: random.choice([-2, 1, 3]) for index in range(6) if index % 2})
        self.constant = random.choice([-7.5, 12]) if "constant" in self.features else 0
        self.maximize = random.random() < 0.5
        self.indicator = random.randint(0, 1), self._draw_expression(False), random.randint(-3, 3)
        members = [index for index, value in enumerate(point) if value == 0][:4]
        self.sos = random.randint(1, 2), members, random.sample(range(1, 9), len(members))
        self.features -= {"sos"} if len(members) < 3 else set()

    def _draw_variable(self, name):
        if "semicontinuous" in self.features and self._random.random() < 0.3:
            return Variable(name, self._random.choice("SN"), 2, 6)
        bounds = [
            (0, math.inf),
            (0, 4),
            (-3, 5),
            (-math.inf, math.inf),
            (-math.inf, -1),
            (-4, -2),
            (2, 2),
            (1, math.inf),
        ]
        return Variable(name, self._random.choice("CI"), *self._random.choice(bounds))

    def _draw_expression(self, is_quadratic):
        indices, values = self._random.sample(range(6), 3), self._random.choices([-3, -1, -0.25, 0.5, 1, 2, 4], k=5)
        quadratic = {(indices[0], indices[1]): values[3], (indices[2], indices[2]): values[4]} if is_quadratic else {}
        return Expression(dict(zip(indices, values, strict=False)), quadratic)

    def list_inequalities(self, variables):
        """Return the rows as constraints over `variables`, with each range split into two inequalities."""
        constraints = []
        for expression, lower, upper in self.rows:
            if lower == upper:
                constraints.append(expression.evaluate_terms(variables) == lower)
                continue
            constraints += [expression.evaluate_terms(variables) >= lower] if lower > -math.inf else []
            constraints += [expression.evaluate_terms(variables) <= upper] if upper < math.inf else []
        return constraints


def get_finite_bounds(variable):
    return tuple(None if math.isinf(bound) else bound for bound in (variable.lower, variable.upper))


def build_gurobi_model(model, environment):
    target = gp.Model(env=environment)
    variables = [target.addVar(item.lower, item.upper, vtype=item.vtype, name=item.name) for item in model.variables]
    constraints = [target.addConstr(constraint) for constraint in model.list_inequalities(variables)]
    target.setObjective(model.objective.evaluate_terms(variables) + model.constant, -1 if model.maximize else 1)
    if "lazy" in model.features:
        constraints[-1].Lazy = 1
    if "indicator" in model.features:
        value, expression, limit = model.indicator
        target.addGenConstrIndicator(variables[0], value, expression.evaluate_terms(variables) <= limit)
    if "sos" in model.features:
        target.addSOS(model.sos[0], [variables[index] for index in model.sos[1]], model.sos[2])
    if "function" in model.features:
        largest, magnitude = target.addVar(-20, 20, obj=2, name="largest"), target.addVar(0, 20, obj=-1, name="size")
        target.addConstr(largest == gp.max_(variables[1], variables[2], constant=-1))
        target.addConstr(magnitude == gp.abs_(variables[3]))
    return target


def write_with_gurobi(model, path, environment):
    build_gurobi_model(model, environment).write(str(path))


def write_with_pulp(model, path, environment):
    target = pulp.LpProblem("model", pulp.LpMaximize if model.maximize else pulp.LpMinimize)
    variables = [
        target.add_variable(item.name, *get_finite_bounds(item), "Continuous" if item.vtype == "C" else "Integer")
        for item in model.variables
    ]
    target += model.objective.evaluate_terms(variables)
    for constraint in model.list_inequalities(variables):
        target += constraint
    (target.writeLP if path.suffix == ".lp" else target.writeMPS)(str(path))


def write_with_pyomo(model, path, environment):
    target, variables = pyo.ConcreteModel(), []
    for item in model.variables:
        domain = {"C": pyo.Reals, "I": pyo.Integers, "B": pyo.Binary}[item.vtype]
        variables.append(pyo.Var(domain=domain, bounds=get_finite_bounds(item)))
        target.add_component(item.name, variables[-1])
    sense = pyo.maximize if model.maximize else pyo.minimize
    target.objective = pyo.Objective(expr=model.objective.evaluate_terms(variables) + model.constant, sense=sense)
    target.rows = pyo.ConstraintList()
    for expression, lower, upper in model.rows:
        target.rows.add((lower, expression.evaluate_terms(variables), upper))
    if "sos" in model.features:
        members = [variables[index] for index in model.sos[1]]
        target.sos = pyo.SOSConstraint(rule=lambda _: (members, model.sos[2]), sos=model.sos[0])
    target.write(str(path), io_options={"symbolic_solver_labels": True})


def write_with_scip(model, path, environment):
    target = pyscipopt.Model()
    target.hideOutput()
    variables = [target.addVar(item.name, item.vtype, *get_finite_bounds(item)) for item in model.variables]
    target.setObjective(
        model.objective.evaluate_terms(variables) + model.constant, "maximize" if model.maximize else "minimize"
    )
    for expression, lower, upper in model.rows:
        target.addCons(pyscipopt.ExprCons(expression.evaluate_terms(variables), max(lower, -1e20), min(upper, 1e20)))
    if "indicator" in model.features:
        value, expression, limit = model.indicator
        target.addConsIndicator(expression.evaluate_terms(variables) <= limit, variables[0], activeone=bool(value))
    if "sos" in model.features:
        add_sos = target.addConsSOS1 if model.sos[0] == 1 else target.addConsSOS2
        add_sos([variables[index] for index in model.sos[1]], model.sos[2])
    target.writeProblem(str(path), verbose=False)


# The features that each library can write to both formats.
WRITER_FEATURES = {
    write_with_gurobi: ("quadratic", "constant", "semicontinuous", "indicator", "sos", "lazy", "function"),
    write_with_pulp: (),
    write_with_pyomo: ("quadratic", "constant", "sos"),
    write_with_scip: ("constant", "indicator", "sos"),
}
