"""Adapter for OR-Tools CP-SAT."""

from collections.abc import Callable
from typing import Any

from google.protobuf import text_format
from ortools.sat import cp_model_pb2
from ortools.sat.python import cp_model

from pytest_optfidelity.frontends.python.adapters.cp_sat_proto import ProtoTranslator
from pytest_optfidelity.frontends.python.capture.export import ExportedModel, UnsupportedConstruct
from pytest_optfidelity.frontends.python.capture.origins import replace_method
from pytest_optfidelity.frontends.python.capture.session import CaptureSession
from pytest_optfidelity.frontends.python.sandbox.limits import SOLVE_TIMEOUT_SECONDS


def install_hooks(session: CaptureSession) -> None:
    origins = session.origins

    def add_elements(original: Callable[..., Any], model: cp_model.CpModel, *arguments: Any, **keywords: Any) -> Any:
        previous_count = len(model.proto.constraints)
        result = original(model, *arguments, **keywords)
        for index in range(previous_count, len(model.proto.constraints)):
            origins.record_origin((id(model), "constraint", index))
        if isinstance(result, cp_model.IntVar):
            origins.record_origin((id(model), "variable", result.index), result)
        return result

    def solve_model(
        original: Callable[..., Any], solver: Any, model: cp_model.CpModel, *arguments: Any, **keywords: Any
    ) -> Any:
        session.begin_solve(model, _export_model)
        solver.parameters.max_time_in_seconds = SOLVE_TIMEOUT_SECONDS
        solver.parameters.num_workers, solver.parameters.num_search_workers = 1, 0
        status = original(solver, model, *arguments, **keywords)
        session.end_solve(
            has_solution=status == cp_model.OPTIMAL, timed_out=status in (cp_model.FEASIBLE, cp_model.UNKNOWN)
        )
        return status

    # The CamelCase methods of each model delegate to these.
    for name in dir(cp_model.CpModel):
        if name.startswith(("add", "new_")):
            replace_method(cp_model.CpModel, name, add_elements)
    session.track_models(cp_model.CpModel, _export_model, ["minimize", "maximize"])
    replace_method(cp_model.CpSolver, "solve", solve_model)


def _export_model(model: cp_model.CpModel) -> ExportedModel:
    if validation_error := model.validate():
        raise UnsupportedConstruct(f"a CP-SAT validation error ({validation_error.splitlines()[0]})")
    # The model's own proto is a C++ wrapper, which cannot list the fields that are set.
    return ProtoTranslator(text_format.Parse(str(model.proto), cp_model_pb2.CpModelProto()), id(model)).exported
