"""Tests that random models exported by modeling libraries parse to models with the optimum that Gurobi computes."""

import gurobipy as gp
import pytest

from pytest_optfidelity import read_answer
from tests.support.random_model_files import WRITER_FEATURES, RandomModel, build_gurobi_model


def solve_model(model):
    model.optimize()
    return model.ObjVal if model.Status == gp.GRB.OPTIMAL else None


@pytest.mark.parametrize("suffix", [".lp", ".mps"])
@pytest.mark.parametrize("write", WRITER_FEATURES)
def test_parsed_model_has_optimum_of_source_model(write, suffix, tmp_path, gurobi_environment):
    path, parsed_path = tmp_path / f"model{suffix}", tmp_path / "parsed.lp"
    for seed in range(15):
        model = RandomModel(seed, WRITER_FEATURES[write])
        write(model, path, gurobi_environment)
        parsed_path.write_text(read_answer(path.read_text()).to_lp())
        expected = solve_model(build_gurobi_model(model, gurobi_environment))
        actual = solve_model(gp.read(str(parsed_path), gurobi_environment))
        assert actual == pytest.approx(expected, abs=1e-3), seed
