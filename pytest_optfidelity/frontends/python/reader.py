"""Runs a script in the sandbox and returns the model that it builds."""

import ast
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from pydantic import TypeAdapter, ValidationError

from pytest_optfidelity.errors import AmbiguousAnswer, IndexOutOfRange, UnreadableAnswer, UnsupportedAnswer
from pytest_optfidelity.frontends.python.blocks import MAX_SCRIPT_LENGTH, parse_python
from pytest_optfidelity.frontends.python.extraction import Script
from pytest_optfidelity.frontends.python.libraries import UNSUPPORTED_PACKAGES, detect_libraries, find_imported_packages
from pytest_optfidelity.frontends.python.model_conversion import convert_captured_model
from pytest_optfidelity.frontends.python.protocol import (
    BUILD_FUNCTION_NAME,
    CapturedModel,
    FailureKind,
    ScriptFailure,
    ScriptJob,
)
from pytest_optfidelity.frontends.python.sandbox.client import run_job
from pytest_optfidelity.frontends.python.static_analysis import extract_build_function
from pytest_optfidelity.ir.problem import InstanceData, Problem
from pytest_optfidelity.ir.sparse_model import LazySequence, Model

_Report = CapturedModel | ScriptFailure
_REPORT_ADAPTER: TypeAdapter[_Report] = TypeAdapter(_Report)
_ERROR_CLASSES: dict[FailureKind, type[UnreadableAnswer]] = {
    FailureKind.AMBIGUOUS: AmbiguousAnswer,
    FailureKind.UNSUPPORTED: UnsupportedAnswer,
}


class ScriptRunner:
    """Runs `script` in the sandbox, as a program or on an instance of `problem`."""

    def __init__(self, script: Script, problem: Problem, *, unsafe: bool = False) -> None:
        if len(script.source) > MAX_SCRIPT_LENGTH:
            raise UnsupportedAnswer(
                f"the script exceeds the limit of {MAX_SCRIPT_LENGTH:,} characters", min(script.lines)
            )
        libraries = detect_libraries(script.source)
        packages = find_imported_packages(script.source)
        for package in () if libraries else sorted(packages & UNSUPPORTED_PACKAGES):
            raise UnsupportedAnswer(f"the script uses {package} through an interface that is not supported")
        for library in libraries:
            library.require_installed()
        self._script, self._problem, self._unsafe = script, problem, unsafe
        self._adapters = (*(library.adapter for library in libraries), *(packages & {"pandas"}))
        tree = parse_python(script.source) if BUILD_FUNCTION_NAME in script.source else None
        # The script without its example calls, if `build_model(data)` builds the entire model.
        self.function_tree = tree and extract_build_function(tree)

    def run_script(self, instance: InstanceData | None) -> _Report:
        """Call the script's `build_model` with `instance`, or run the script as a program if `instance` is None."""
        problem = self._problem
        tuple_set_names = [name for name, sparse_set in problem.sparse.items() if len(sparse_set.sets) > 1]
        data = None if instance is None else problem.serialize_instance(instance)
        job = ScriptJob(self._script.source, self._script.is_unterminated, data, tuple_set_names)
        report = run_job(job, self._adapters, {file.name: file.path for file in problem.files}, unsafe=self._unsafe)
        try:
            return report if isinstance(report, ScriptFailure) else _REPORT_ADAPTER.validate_json(report)
        except ValidationError:
            return ScriptFailure(FailureKind.MALFORMED, "the script's process exited without a valid model report")

    def build_model(self, instance: InstanceData | None, *, is_hidden_instance: bool = False) -> Model:
        return _convert_report(self.run_script(instance), self._script, is_hidden_instance=is_hidden_instance)

    def build_visible_model(self) -> tuple[Model, bool]:
        """Return the model on the visible instance, and whether it depends only on the argument of `build_model`."""
        instance = self._problem.visible_instance
        if not self.function_tree:
            return self.build_model(None), False
        # If the problem has no data, the script's own call of the function takes precedence.
        if not (instance.members or instance.values) and isinstance(standalone := self.run_script(None), CapturedModel):
            return convert_captured_model(standalone, self._script), False
        report = self.run_script(instance)
        # The script may define a function of that name for its own data format.
        cause = report.cause if isinstance(report, ScriptFailure) and report.kind == FailureKind.RAISED else None
        if cause and isinstance(standalone := self.run_script(None), CapturedModel):
            note = f"`{BUILD_FUNCTION_NAME}` fails on the problem's data ({cause}), so the script was run as a program."
            return convert_captured_model(replace(standalone, notes=[*standalone.notes, note]), self._script), False
        # A function that opens a table of the visible instance cannot be run on another instance.
        literals = {node.value for node in ast.walk(self.function_tree) if isinstance(node, ast.Constant)}
        names = [PurePath(file.name).name for file in self._problem.files if file.symbols]
        reads_files = any(isinstance(text, str) and text.endswith(name) for text in literals for name in names)
        return _convert_report(report, self._script), not reads_files


def read_script(script: Script, problem: Problem, *, unsafe: bool = False) -> Sequence[Model]:
    """Return one model if `script` has its own data, or one for each instance if it defines `build_model(data)`.

    The first model is built eagerly. The others are built on access, which raises `IndexOutOfRange` if the function
    raises on that instance.
    """
    runner = ScriptRunner(script, problem, unsafe=unsafe)
    visible_model, is_parametric = runner.build_visible_model()

    def build_model(index: int) -> Model:
        return runner.build_model(problem.instances[index], is_hidden_instance=True) if index else visible_model

    return LazySequence(len(problem.instances) if is_parametric else 1, build_model)


def _convert_report(report: _Report, script: Script, *, is_hidden_instance: bool = False) -> Model:
    """Return the model in `report`, or raise the exception that corresponds to its failure."""
    if isinstance(report, CapturedModel):
        return convert_captured_model(report, script)
    error_class = _ERROR_CLASSES.get(report.kind, UnreadableAnswer)
    if is_hidden_instance and error_class is UnreadableAnswer:
        # Only an exception raised by the function indicates that it is incompatible with the instance.
        error_class = IndexOutOfRange if report.kind == FailureKind.RAISED else AmbiguousAnswer
    line = report.line if report.line in script.lines else None
    raise error_class(report.cause, line, script.get_line_text(line))
