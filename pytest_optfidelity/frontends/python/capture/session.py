"""Tracks the models that a script builds and solves, and selects the one to report.

The script runs to completion, including its solves, so that a later mutation of the model is detected. Writing the
report exits the process immediately, so that no exception handler of the script can intercept it.
"""

import ast
import json
import os
import sys
import traceback
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from pytest_optfidelity.frontends.python.capture.export import ExportedModel, UnsupportedConstruct
from pytest_optfidelity.frontends.python.capture.naming import LabelAssigner
from pytest_optfidelity.frontends.python.capture.origins import (
    SCRIPT_FILE,
    OriginTable,
    capture_origin,
    iterate_leaves,
    observe_methods,
)
from pytest_optfidelity.frontends.python.protocol import CapturedModel, FailureKind, ScriptFailure, ScriptJob
from pytest_optfidelity.frontends.python.static_analysis import SOLVE_METHODS, may_solve_again

Exporter = Callable[[Any], ExportedModel]
_MAX_MESSAGE_LENGTH = 300

# After a solve, these exceptions do not indicate a fault in the model: the sandbox denies a file, or a plotting
# library is missing. If the solve found no solution, every exception is ignored.
_IGNORED_AFTER_SOLUTION = (PermissionError, ImportError)
# The exceptions that a script raises on a result that the substitute solver lacks, such as a dual value.
_MISSING_RESULT_ERRORS = (AttributeError, KeyError, TypeError)


class CaptureSession:
    def __init__(self) -> None:
        self.origins = OriginTable()
        self.notes: list[str] = []
        # Callables that run once in the sandbox, to distinguish a broken installation from a faulty answer.
        self.library_checks: list[Callable[[], object]] = []
        self._built_models: dict[int, tuple[object, Exporter]] = {}
        self._solved_models: dict[int, tuple[object, Exporter]] = {}
        # The names of the methods and functions that solve a model. An adapter may add its own.
        self.solve_methods = set(SOLVE_METHODS)
        self.tree = ast.Module([], [])
        self._capture: CapturedModel | None = None
        self._last_solve = capture_origin()
        self._ignored_exceptions: tuple[type[BaseException], ...] = ()
        self._is_substitute = False
        self._handled_exception: BaseException | None = None

    def check_libraries(self) -> None:
        for check in self.library_checks:
            check()

    def start_job(self, job: ScriptJob, report_descriptor: int) -> None:
        self._job, self._report_descriptor = job, report_descriptor

    @property
    def has_model(self) -> bool:
        return bool(self._built_models or self._solved_models)

    @property
    def has_solved_model(self) -> bool:
        return bool(self._solved_models)

    def register_model(self, model: object, export: Exporter) -> None:
        self._built_models[id(model)] = model, export

    def track_models(self, model_class: Any, export: Exporter, objective_methods: Iterable[str] = ()) -> None:
        """Register each new instance of `model_class`, and record calls of `objective_methods` under its id."""
        observe_methods(model_class, ["__init__"], lambda model, _: self.register_model(model, export))
        observe_methods(model_class, objective_methods, lambda model, _: self.origins.record_origin(id(model), model))

    def begin_solve(self, model: object, export: Exporter) -> ExportedModel:
        self._solved_models[id(model)] = model, export
        self._last_solve, self._ignored_exceptions, self._is_substitute = capture_origin(), (), False
        return self._capture_model(model, export, "solves more than one model")

    def end_solve(self, *, has_solution: bool, timed_out: bool = False, is_substitute: bool = False) -> None:
        if timed_out:
            self.stop_at_last_solve()
        self._is_substitute = is_substitute
        ignored = _IGNORED_AFTER_SOLUTION + (_MISSING_RESULT_ERRORS if is_substitute else ())
        self._ignored_exceptions = ignored if has_solution else (BaseException,)

    def stop_at_last_solve(self) -> NoReturn:
        """Report the last solved model and exit. Called when the script's solve cannot be emulated accurately."""
        functions = [frame.f_code.co_name for frame in self._last_solve.frames]
        if may_solve_again(self.tree, functions, self.solve_methods):
            cause = "execution cannot continue after this solve, and the script may solve another model later"
            self._report_failure(FailureKind.AMBIGUOUS, cause)
        self._report_models(self._solved_models.values())

    def reject_construct(self, construct: str, line: int | None = None) -> NoReturn:
        line = line or next(iter(capture_origin().lines), None)
        self._report_failure(FailureKind.UNSUPPORTED, f"the model has {construct}, which is not supported", line)

    def record_handled_exception(self) -> None:
        """Record the exception that the script is handling, which may have left its model incomplete."""
        if self._built_models and not self._handled_exception:
            self._handled_exception = sys.exception()

    def report_exception(self, error: BaseException) -> NoReturn:
        # The substitute solver does not set the state that a library's reporting functions require.
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        is_library_error = self._is_substitute and frames[-1].f_code.co_filename != SCRIPT_FILE
        if isinstance(error, self._ignored_exceptions) or is_library_error:
            self.stop_at_last_solve()
        self._write_report(_convert_exception(error))

    def report_completion(self, return_value: object = None) -> NoReturn:
        returned_ids = (id(leaf) for _, leaf, _ in iterate_leaves(return_value))
        models = [self._built_models[key] for key in returned_ids if key in self._built_models]
        models = models or list(self._solved_models.values())
        if self._handled_exception and not models:
            self._write_report(_convert_exception(self._handled_exception))
        if self._job.is_unterminated and not models:
            last_line = self._job.source.rstrip().count("\n") + 1
            self._report_failure(FailureKind.MALFORMED, "the script is truncated before it solves its model", last_line)
        self._report_models(models or self._built_models.values())

    def _report_models(self, models: Iterable[tuple[object, Exporter]]) -> NoReturn:
        conflict = "changes its model after solving it" if self._solved_models else "builds several models"
        for model, export in list(models):
            self._capture_model(model, export, conflict)
        if self._capture:
            self._write_report(self._capture)
        self._report_failure(FailureKind.MALFORMED, "the script builds no model with a modelling library")

    def _capture_model(self, model: object, export: Exporter, conflict: str) -> ExportedModel:
        """Export `model` with `export`, and label it if it is the first.

        Report `conflict` if it differs from the first.
        """
        try:
            exported = export(model)
        except UnsupportedConstruct as error:
            self.reject_construct(error.construct, self.origins.get_line(error.key))
        except Exception as error:
            # Not propagated, since a handler in the script could treat it as a failed solve.
            self._report_failure(FailureKind.UNSUPPORTED, f"exporting the model raised {_format_exception(error)}")
        if exported.variables and not self._capture:
            # Labels are assigned before the solve, since scripts then rebind variable names to solution values.
            self._capture = LabelAssigner(self._job.source, self.tree, self.origins).label_model(exported, self.notes)
        elif self._capture and exported.variables and exported.structure != self._capture.structure:
            self._report_failure(FailureKind.AMBIGUOUS, f"the script {conflict}, so the model to judge is ambiguous")
        return exported

    def _report_failure(self, kind: FailureKind, cause: str, line: int | None = None) -> NoReturn:
        """Report a failure at `line`, which defaults to the line of the last solve."""
        self._write_report(ScriptFailure(kind, cause, line or next(iter(self._last_solve.lines), None)))

    def _write_report(self, report: CapturedModel | ScriptFailure) -> NoReturn:
        exit_code = 1
        try:
            with open(self._report_descriptor, "w", encoding="ascii") as file:
                file.write(json.dumps(report, default=vars))
            exit_code = 0
        finally:
            os._exit(exit_code)


def _convert_exception(error: BaseException) -> ScriptFailure:
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == SCRIPT_FILE]
    line = lines[-1] if lines else None
    if isinstance(error, MemoryError):
        return ScriptFailure(FailureKind.LIMIT, "the script ran out of memory", line)
    if isinstance(error, SyntaxError) and error.filename == SCRIPT_FILE:
        return ScriptFailure(FailureKind.MALFORMED, f"the script is not valid Python ({error.msg})", error.lineno)
    hint = " (the sandbox contains only the spec's data files)" if isinstance(error, FileNotFoundError) else ""
    return ScriptFailure(FailureKind.RAISED, f"the script raised {_format_exception(error)}{hint}", line)


def _format_exception(error: BaseException) -> str:
    """Return the type and message of `error` without non-printable characters, since the script controls them."""
    message = " ".join(str(error)[:_MAX_MESSAGE_LENGTH].split())
    return "".join(filter(str.isprintable, f"{type(error).__name__}: {message}" if message else type(error).__name__))
