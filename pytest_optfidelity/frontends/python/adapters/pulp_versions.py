"""Extends the installed PuLP, 3 or 4, so that it accepts scripts written for either version."""

import enum
import itertools
import numbers
from collections.abc import Callable, Iterable
from typing import Any

import pulp

from pytest_optfidelity.frontends.python.capture.origins import replace_method

STATUS_CODES = {"NotSolved": 0, "Optimal": 1, "Infeasible": -1, "Unbounded": -2, "Undefined": -3}
_SOLUTION_CODES = {"NoSolutionFound": 0, "Optimal": 1, "IntegerFeasible": 2, "Infeasible": -1, "Unbounded": -2}
_LIMIT_CODES = {"TimeLimit": -4, "MemoryLimit": -5, "NodeLimit": -6, "GapLimit": -7}


class PulpSolveResult(int):
    """The return value of `solve`: the status code in PuLP 3, and an `LpSolveStats` in PuLP 4."""

    def __init__(self, status_code: int) -> None:
        self.status = pulp.LpSolveStatus(status_code)
        self.status_str = self.status.name
        self.has_solution = status_code == STATUS_CODES["Optimal"]
        self.objective: float | None = None


class _ConstraintTable(dict[str, Any]):
    """`LpProblem.constraints`: a dict in PuLP 3, and a method in PuLP 4."""

    def __call__(self) -> list[Any]:
        return list(self.values())


def enable_both_versions(reject_construct: Callable[[str], object]) -> None:
    """Patch the `pulp` module. `reject_construct` is called with the name of a feature that cannot be emulated."""
    if hasattr(pulp, "LpSolveStats"):
        _add_version3_names()
        shared_problem = pulp.LpProblem()
        _add_version3_constructors(shared_problem)
        _store_problems_in_python(shared_problem)
        pulp.LpConstraintVar = lambda *_, **__: reject_construct("column-wise modelling")
        pulp.LpAffineExpression.makeElasticSubProblem = lambda *_, **__: reject_construct("an elastic constraint")
        for name in "add_column", "remove_variables", "extend":
            setattr(pulp.LpProblem, name, lambda *_, name=name, **__: reject_construct(f"a call of `{name}`"))
    else:
        pulp.LpSolveStatus = enum.IntEnum("LpSolveStatus", STATUS_CODES | _LIMIT_CODES)  # type: ignore[misc]
        pulp.LpSolveStats = PulpSolveResult
        pulp.lpSum_vars = pulp.lpSum
        pulp.lpSum_vars_coefs = pulp.LpAffineExpression


def _add_version3_names() -> None:
    class PULP_CBC_CMD(pulp.COIN_CMD):  # type: ignore[misc]
        name = "PULP_CBC_CMD"

    pulp.apis.addSolver(PULP_CBC_CMD)
    pulp.LpSolverDefault = PULP_CBC_CMD()
    names: dict[str, Any] = {
        "PULP_CBC_CMD": PULP_CBC_CMD,
        "LpStatus": {code: name.replace("NotS", "Not S") for name, code in STATUS_CODES.items()},
        "LpSolution": {code: name for name, code in _SOLUTION_CODES.items()},
        **{f"LpStatus{name}": code for name, code in STATUS_CODES.items()},
        **{f"LpSolution{name}": code for name, code in _SOLUTION_CODES.items()},
    }
    for module in pulp, pulp.apis, pulp.constants:
        vars(module).update(names)


def _add_version3_constructors(shared_problem: Any) -> None:
    """Restore the constructors of PuLP 3. They take no problem, so all variables belong to `shared_problem`."""
    variable_class, expression_class = pulp.LpVariable, pulp.LpAffineExpression

    def init_variable(
        original: Callable[..., None],
        variable: Any,
        name: Any,
        lowBound: Any = None,
        upBound: Any = None,
        cat: str = pulp.LpContinuous,
    ) -> None:
        if isinstance(name, pulp._rustcore.Variable):
            original(variable, name)
            return
        original(variable, shared_problem._model.add_variable(str(name), 0, 1, pulp._rustcore.Category.Continuous))
        variable.bounds(lowBound, upBound)
        variable.cat = cat

    def init_expression(
        original: Callable[..., None], expression: Any, e: Any = None, constant: float = 0, name: str | None = None
    ) -> None:
        if isinstance(e, pulp._rustcore.AffineExpr):
            original(expression, e)
            return
        if isinstance(e, Iterable) and not isinstance(e, expression_class):
            e = expression_class.from_dict(dict(e), constant)
        original(expression, pulp.lpSum([constant if e is None else e])._expr)
        expression.name = name

    def create_constraint(e: Any = None, sense: int = pulp.LpConstraintEQ, name: Any = None, rhs: Any = None) -> Any:
        constraint = expression_class(e) - (rhs or 0)
        constraint.sense, constraint.name = sense, name
        return constraint

    def compare_variables(variable: Any, other: Any) -> Any:
        # PuLP 4 returns False for two different variables, and PuLP 3 a constraint.
        is_same = isinstance(other, variable_class) and other.id == variable.id
        return is_same or expression_class.from_variable(variable) == other

    def wrap_factory(add_variables: Callable[..., Any]) -> Any:
        def create_variables(
            name: str,
            indices: Any = None,
            lowBound: Any = None,
            upBound: Any = None,
            cat: str = pulp.LpContinuous,
            indexs: Any = None,
        ) -> Any:
            return add_variables(name, indexs if indices is None else indices, lowBound, upBound, cat)

        return staticmethod(create_variables)

    replace_method(variable_class, "__init__", init_variable)
    replace_method(expression_class, "__init__", init_expression)
    variable_class.__eq__ = compare_variables
    variable_class.dicts = wrap_factory(shared_problem.add_variable_dicts)
    variable_class.dict = wrap_factory(shared_problem.add_variable_dict)
    variable_class.matrix = wrap_factory(shared_problem.add_variable_matrix)
    variable_class.getName = lambda variable: variable.name
    expression_class.__contains__ = lambda expression, variable: variable in set(expression)
    expression_class.set_coefficient = expression_class.__setitem__
    pulp.LpConstraint.__new__ = lambda _, *arguments, **keywords: create_constraint(*arguments, **keywords)
    # PuLP 3 also accepts NumPy integers.
    pulp.core.lp_affine_expression._is_numeric_scalar = lambda value: isinstance(value, numbers.Number)


def _store_problems_in_python(shared_problem: Any) -> None:
    """Patch `LpProblem` to store its objective and constraints as Python attributes, as in PuLP 3."""
    problem_class = pulp.LpProblem

    def init_problem(original: Callable[..., None], problem: Any, *arguments: Any, **keywords: Any) -> None:
        original(problem, *arguments, **keywords)
        problem._model = shared_problem._model
        problem.objective, problem.constraints, problem.sos1, problem.sos2 = None, _ConstraintTable(), {}, {}
        problem.status = problem.sol_status = STATUS_CODES["NotSolved"]

    def add_constraint(problem: Any, constraint: Any, name: str | None = None) -> Any:
        if getattr(constraint, "sense", None) is None:
            raise TypeError("Can only add LpConstraint objects")
        constraint.name = name or constraint.name
        if constraint.name in problem.constraints:
            raise pulp.PulpError(f"overlapping constraint names: {constraint.name}")
        problem.constraints[constraint.name or f"_C{next(constraint_numbers)}"] = constraint
        return constraint

    def add_sos_group(problem: Any, kind: Any, key: str, members: Any) -> None:
        groups = problem.sos1 if kind == pulp._rustcore.SosKind.Sos1 else problem.sos2
        groups[key or len(groups)] = members

    def list_variables(problem: Any) -> list[Any]:
        expressions = [pulp.lpSum([problem.objective]), *problem.constraints.values()]
        variables = {variable.id: variable for terms in expressions for variable in terms}
        return sorted(variables.values(), key=str)

    def check_duplicate_names(problem: Any) -> None:
        names = [variable.name for variable in problem.variables()]
        if len(set(names)) < len(names):
            raise pulp.PulpError("Repeated variable names")

    def copy_problem(problem: Any) -> Any:
        duplicate = problem_class(problem.name, problem.sense)
        duplicate.objective = problem.objective and problem.objective.copy()
        duplicate.sos1, duplicate.sos2 = dict(problem.sos1), dict(problem.sos2)
        duplicate.constraints.update({name: constraint.copy() for name, constraint in problem.constraints.items()})
        return duplicate

    constraint_numbers = itertools.count(1)
    replace_method(problem_class, "__init__", init_problem)
    del problem_class.objective, problem_class.constraints
    problem_class.addVariable = problem_class.addVariables = lambda *_: None
    problem_class.addConstraint = add_constraint
    problem_class.get_constraint_by_name = lambda problem, name: problem.constraints.get(name)
    problem_class.add_sos_group = add_sos_group
    problem_class.variables = list_variables
    problem_class.checkDuplicateVars = check_duplicate_names
    problem_class.copy = problem_class.deepcopy = copy_problem
    problem_class.isMIP = lambda problem: any(variable.isInteger() for variable in problem.variables())
    problem_class.writeLP = problem_class.writeMPS = lambda problem, *_, **__: problem.variables()
