"""The `score` and `diff` subcommands, which print a result."""

import json
from argparse import Namespace
from typing import TYPE_CHECKING

import pytest_optfidelity as api
from pytest_optfidelity.cli.command import (
    FAILED,
    OK,
    CommandResult,
    Commands,
    add_answer_arguments,
    add_command,
    add_solver_options,
    get_solver_options,
    read_answer_text,
)

if TYPE_CHECKING:
    from pytest_optfidelity.equivalence.result import Result


def add_commands(commands: Commands) -> None:
    score = add_command(commands, "score", _run_score, "judge an answer against a spec")
    score.add_argument("spec", help="a YAML spec, or an LP or MPS file")
    add_answer_arguments(score)
    diff = add_command(commands, "diff", _run_diff, "compare two LP or MPS files")
    diff.add_argument("reference")
    diff.add_argument("candidate")
    for command in score, diff:
        command.add_argument("--json", action="store_true", help="print the complete result as JSON")
        add_solver_options(command)


def _run_score(options: Namespace) -> CommandResult:
    solver_options = get_solver_options(options)
    spec = api.load_spec(options.spec, **solver_options)
    result = api.score(
        spec, read_answer_text(options), part=options.part, unsafe_code=options.unsafe_code, **solver_options
    )
    return _format_output(result, options)


def _run_diff(options: Namespace) -> CommandResult:
    return _format_output(api.diff(options.reference, options.candidate, **get_solver_options(options)), options)


def _format_output(result: Result, options: Namespace) -> CommandResult:
    from pytest_optfidelity.equivalence.result import UndecidedCause, Verdict
    from pytest_optfidelity.reporting.result_text import format_result

    is_correct = result.verdict == Verdict.EQUIVALENT or result.undecided_cause == UndecidedCause.NO_REFERENCE
    status = OK if is_correct else FAILED
    if options.json:
        return json.dumps(result.to_dict(), indent=2), status
    metrics = [f"{name:16}{value:.6g}" for name, value in result.metrics.items() if value is not None]
    return "\n".join([format_result(result), *[""] * bool(metrics), *metrics]), status
