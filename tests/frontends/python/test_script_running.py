import sys

import numpy as np
import pytest

from pytest_optfidelity.errors import AmbiguousAnswer, IndexOutOfRange, SetupError, UnreadableAnswer, UnsupportedAnswer
from pytest_optfidelity.frontends.python.extraction import find_script
from pytest_optfidelity.frontends.python.reader import read_script
from pytest_optfidelity.ir.problem import InstanceData, Problem
from pytest_optfidelity.solvers.solver import Solver

IMPORT = "import gurobipy as gp"
BUILD = "m = gp.Model(); x = m.addVar(ub=4); m.setObjective(x, gp.GRB.MAXIMIZE)"
TOO_LARGE = "m.addVars(2500, ub=1)"
PROBLEM = Problem(
    instances=tuple(
        InstanceData({"I": tuple(range(1, len(values) + 1))}, {"value": np.array(values), "most": np.array(1.0)})
        for values in ([3.0, 5.0], [1.5, 2.0, 7.5])
    )
)
FUNCTION = """
    def build_model(data):
        m = gp.Model()
        x = m.addVars(data["I"], vtype="B")
        m.addConstr(x.sum() <= len(range(data["most"])))
        m.setObjective(sum(data["value"][i - 1] * x[i] for i in data["I"]), gp.GRB.MAXIMIZE)
        return m, x
"""


@pytest.mark.parametrize(
    "script",
    [
        BUILD,
        f"{BUILD}\nm.optimize()\nprint(x.X, m.ObjVal)\nm.write('model.lp')\nm.dispose()\ngp.disposeDefaultEnv()",
        f"def main():\n    {BUILD}\n    m.optimize()\nif __name__ == '__main__':\n    raise SystemExit(main())",
        f"def never_called():\n    {BUILD}\n    m.optimize()",
        "with gp.Env() as env, gp.Model(env=env) as m:\n    m.addVar(4, obj=1)\n    m.optimize()",
        f"{BUILD}\nm.optimize()\nm.Params.Presolve = 0\nm.optimize(lambda model, where: None)",
        f"draft = gp.Model(); draft.addVar()\n{BUILD}\nm.optimize()",
        f"{BUILD}; {TOO_LARGE}\nm.optimize()\nprint(x.X)",
        f"def solve():\n    {BUILD}; {TOO_LARGE}\n    m.optimize()\ntry: solve()\nexcept: print('failed')",
        f"{BUILD}\nm.optimize()\nimport no_plotting_library",
        f"import argparse\nargparse.ArgumentParser().parse_args()\n{BUILD}",
        f"import dataclasses\n@dataclasses.dataclass\nclass A: a: 'int'\n{BUILD}",
        f"import numpy, pandas\npandas.DataFrame(numpy.eye(2)).to_csv('a.csv')\n{BUILD}",
    ],
)
def test_model_is_captured_from_each_script_structure(solve_script, script):
    assert solve_script(IMPORT, script) == 4


def test_exception_after_infeasible_solve_is_ignored(read_model):
    model = read_model(IMPORT, BUILD, "m.addConstr(x >= 5); m.optimize(); print(x.X)")
    assert Solver().solve_model(model).objective is None


@pytest.mark.parametrize(
    ("script", "line", "cause"),
    [
        (f"{BUILD}\nm.addConstr(y <= 1)", 4, "NameError: name 'y'"),
        (f"def f():\n    return 1 / 0\n{BUILD}\nf()", 4, "ZeroDivisionError"),
        (f"{BUILD}\nm.optimize()\nprint(total)", 5, "NameError"),
        (f"try:\n    {BUILD}\n    m.addConstr(x < 1)\n    m.optimize()\nexcept Exception:\n    pass", 5, "TypeError"),
        (f"{BUILD}\nraise SystemExit\nm.addConstr(x <= 1)", 4, "SystemExit"),
        (f"import magic_solver\n{BUILD}", 3, "No module named 'magic_solver'"),
        (f"from gurobipy import Magic\n{BUILD}", 3, "ImportError"),
        (f"{BUILD}\nm.addConstr(x <= ", 4, "not valid Python"),
        ("print(4)", None, "builds no model"),
        (f"{BUILD}\nimport os; os._exit(0)", None, "without a valid model report"),
        (f"{BUILD}\nimport ctypes; ctypes.string_at(0)", None, "crashed"),
    ],
)
def test_script_error_raises_unreadable_answer(read_model, script, line, cause):
    with pytest.raises(UnreadableAnswer, match=cause) as raised:
        read_model(IMPORT, script)
    assert (type(raised.value), raised.value.line) == (UnreadableAnswer, line)


def test_coefficient_above_solver_limit_raises_unsupported_answer(read_model):
    with pytest.raises(UnsupportedAnswer, match=r"exceeds the limit of 1e\+15") as raised:
        read_model(IMPORT, f"{BUILD}\nm.addConstr(1e16 * x <= 1)")
    assert raised.value.line == 4


@pytest.mark.parametrize(
    "script",
    [
        f"{BUILD}\nm.optimize()\nm.addConstr(x <= 1)\nm.optimize()",
        f"{BUILD}\nm.optimize()\nx.ub = 1",
        f"for limit in 1, 2:\n    {BUILD}; x.ub = limit\n    m.optimize()",
        f"{BUILD}\n{BUILD}; x.ub = 1",
        f"{BUILD}; {TOO_LARGE}\nwhile True:\n    m.optimize()\n    m.addConstr(x <= x.X - 1)",
        f"def solve(most):\n    {BUILD}; {TOO_LARGE}; x.ub = most\n    m.optimize()\nsolve(1)\nsolve(2)",
        f"{BUILD}; {TOO_LARGE}\ndef solve(): m.optimize()\nsolve()\nx.ub = 1\nsolve()",
    ],
)
def test_conflicting_models_raise_ambiguous_answer(read_model, script):
    with pytest.raises(AmbiguousAnswer):
        read_model(IMPORT, script)


@pytest.mark.parametrize("start", ["```python", "Here is the code:"])
def test_truncated_script_raises_unreadable_answer(start):
    with pytest.raises(UnreadableAnswer, match="truncated"):
        read_script(find_script(f"{start}\n{IMPORT}\n{BUILD}"), Problem())


def test_missing_library_raises_setup_error(read_model, monkeypatch):
    monkeypatch.setitem(sys.modules, "gurobipy", None)
    with pytest.raises(SetupError, match="pip install gurobipy"):
        read_model(IMPORT, BUILD)


@pytest.mark.parametrize(
    "example_call",
    ["", "m, x = build_model({'I': [1], 'value': [9], 'most': 1})\nm.optimize()", "model = build_model(data)"],
)
def test_build_function_runs_on_every_instance(read_models, example_call):
    models = read_models(IMPORT, FUNCTION, example_call, problem=PROBLEM)
    assert [Solver().solve_model(model).objective for model in models] == [5, 7.5]


def test_exception_on_hidden_instance_raises_index_out_of_range(read_models):
    models = read_models(IMPORT, FUNCTION.replace('data["value"]', "[3, 5]"), problem=PROBLEM)
    assert models[0].column_count == 2
    with pytest.raises(IndexOutOfRange, match=r"line 7.*IndexError"):
        models[1]


def test_build_function_with_other_data_format_runs_as_program(read_models):
    function = FUNCTION.replace('"value"', '"profit"')
    [model] = read_models(IMPORT, function, "build_model({'I': [1], 'profit': [9], 'most': 1})", problem=PROBLEM)
    assert Solver().solve_model(model).objective == 9
    assert "KeyError" in model.notes[0]
    with pytest.raises(UnreadableAnswer, match="KeyError: 'profit'"):
        read_models(IMPORT, function, problem=PROBLEM)


def test_constraints_added_outside_build_function_are_kept(read_models):
    caller = "m, x = build_model({'I': [1, 2], 'value': [3, 5], 'most': 1})\nm.addConstr(x[2] == 0)"
    [model] = read_models(IMPORT, FUNCTION, caller, problem=PROBLEM)
    assert Solver().solve_model(model).objective == 3


def test_build_function_with_flag_parameter_receives_no_data(read_models):
    function = f"def build_model(small):\n    {BUILD}\n    if small: x.ub = 1\n    return m\nbuild_model(False)"
    [model] = read_models(IMPORT, function, problem=PROBLEM)
    assert Solver().solve_model(model).objective == 4


@pytest.mark.parametrize(("call", "expected"), [("", 2), ("build_model({'most': 3})", 3)])
def test_build_function_runs_without_instance_data(solve_script, call, expected):
    function = f"def build_model(data):\n    {BUILD}\n    x.ub = data.get('most', 2)\n    return m"
    assert solve_script(IMPORT, function, call) == expected
