import pytest

from pytest_optfidelity import SpecError, load_spec, score
from pytest_optfidelity.solvers import ortools_backend

CONVEX_QP = "Minimize\n - 2 x + [ 2 x ^ 2 - 2 x * y + 2 y ^ 2 ] / 2\nSubject To\n c: x + y >= 1\nEnd\n"
CONVEX_ROW = "Maximize\n x + y\nSubject To\n c: [ x ^ 2 - x * y + y ^ 2 ] <= 4\nBounds\n x free\n y free\nEnd\n"
LINEAR = "Maximize\n 3 bread + 2 cake\nSubject To\n oven: bread + cake <= {}\nEnd\n"


def write_model(directory, text):
    (directory / "model.lp").write_text(text)
    return directory / "model.lp"


def raise_solver_error(*_):
    raise RuntimeError("numerical failure in the solver")


@pytest.mark.parametrize("solver", ["ortools", "gurobi"])
@pytest.mark.parametrize(("text", "optimum"), [(CONVEX_QP, -4 / 3), (CONVEX_ROW, 4)], ids=["objective", "constraint"])
def test_convex_quadratic_model_with_unbounded_variables_is_solved(tmp_path, solver, text, optimum):
    spec = load_spec(write_model(tmp_path, text), solver=solver)
    assert spec.references[0].optimum == pytest.approx(optimum, abs=1e-5)


def test_numerical_failure_is_undecided_and_not_reported_as_time_limit(tmp_path, monkeypatch):
    spec = load_spec(write_model(tmp_path, LINEAR.format(4)))
    monkeypatch.setattr(ortools_backend.solver, "solve", raise_solver_error)
    result = score(spec, LINEAR.format(5))
    assert (result.verdict, result.undecided_cause, result.status) == (
        "undecided",
        "numerical_failure",
        "numerical failure",
    )
    assert (result.optimum_correct, result.reward) == (None, None)


def test_reference_numerical_failure_reports_cause(tmp_path, monkeypatch):
    monkeypatch.setattr(ortools_backend.solver, "solve", raise_solver_error)
    with pytest.raises(SpecError, match="numerical failure"):
        load_spec(write_model(tmp_path, LINEAR.format(4)))
