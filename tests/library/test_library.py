"""Checks the shipped specs against independent solvers that were written from their descriptions."""

from pathlib import Path

import numpy as np
import pytest
import yaml

from pytest_optfidelity import load_spec
from tests.library import assignment, flows, planning, scheduling, word_problems

REPOSITORY = Path(__file__).parents[2]
SPECS = sorted((REPOSITORY / "problem_specs").glob("*.yaml"))
SOLVER_MODULES = assignment, flows, planning, scheduling, word_problems
SOLVERS = {solver.__name__.removeprefix("solve_"): solver for module in SOLVER_MODULES for solver in module.SOLVERS}


def test_every_shipped_spec_has_an_independent_solver():
    assert sorted(SOLVERS) == sorted(path.stem for path in SPECS)


@pytest.mark.parametrize("path", SPECS, ids=lambda path: path.stem)
def test_optima_agree_with_independent_solver(path):
    spec_keys = yaml.safe_load(path.read_text(encoding="utf-8"))
    instances = spec_keys.get("instances") or [{"optimum": spec_keys["optimum"], "data": {}}]
    for instance, reference in zip(instances, load_spec(path).references, strict=True):
        data = {name: np.array(value) if isinstance(value, list) else value for name, value in instance["data"].items()}
        optimum = SOLVERS[path.stem](**data)
        assert reference.optimum == pytest.approx(optimum, rel=1e-6, abs=1e-6)
        assert instance["optimum"] == pytest.approx(optimum, abs=1e-4)


@pytest.mark.parametrize("path", SPECS, ids=lambda path: path.stem)
def test_docs_list_each_problem_with_difficulty(path):
    difficulty = yaml.safe_load(path.read_text(encoding="utf-8"))["difficulty"]
    assert f"| `{path.stem}` | {difficulty} |" in (REPOSITORY / "docs/library.md").read_text(encoding="utf-8")
