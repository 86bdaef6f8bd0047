"""The `check` subcommand."""

import json
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from pytest_optfidelity.cli.command import (
    FAILED,
    OK,
    USAGE_ERROR,
    CommandResult,
    Commands,
    add_command,
    add_solver_options,
)
from pytest_optfidelity.util.text import format_count

if TYPE_CHECKING:
    from pytest_optfidelity.authoring.spec_checker import CheckReport

# Fewer specs than this are checked in less time than workers take to start.
_MIN_PARALLEL_SPEC_COUNT = 20


def add_commands(commands: Commands) -> None:
    check = add_command(commands, "check", _run_check, "validate, solve and mutation-test specs")
    check.add_argument(
        "specs", nargs="*", metavar="SPEC", help="a spec, a directory or `shipped`; default: the project's"
    )
    check.add_argument("--json", action="store_true", help="print every result as JSON")
    check.add_argument("--show-data", action="store_true", help="print each instance as it was loaded")
    add_solver_options(check)


def _run_check(options: Namespace) -> CommandResult:
    from pytest_optfidelity.authoring.project_files import find_specs

    paths = find_specs(options.specs)

    from pytest_optfidelity.authoring.spec_checker import check_spec
    from pytest_optfidelity.runner.worker_pool import WorkerPool
    from pytest_optfidelity.solvers.solver import Solver

    solver = Solver(options.solver, options.time_limit)
    with closing(WorkerPool()) as pool:
        if len(paths) >= _MIN_PARALLEL_SPEC_COUNT:
            pool.start_workers()
        result_getters = [pool.submit_task(check_spec, path, solver) for path in paths]
        reports = [get_result() for get_result in result_getters]
    status = max(USAGE_ERROR if not report.is_valid else FAILED if report.faults else OK for report in reports)
    if not options.show_data:
        reports = [replace(report, data=[]) for report in reports]
    if options.json:
        return json.dumps([{"ok": not report.faults, **asdict(report)} for report in reports], indent=2), status
    passed_count = sum(not report.faults for report in reports)
    lines = [line for report in reports for line in _format_report(report)]
    return "\n".join([*lines, f"{passed_count} of {format_count(len(reports), 'spec')} passed"]), status


def _format_report(report: CheckReport) -> Iterator[str]:
    revealed_count = sum(bool(mutation.revealed_by) for mutation in report.mutations)
    counts = f": {revealed_count} of {format_count(len(report.mutations), 'change')} revealed"
    counts += f" by {format_count(len(report.optima), 'instance')}"
    yield f"{'FAIL' if report.faults else 'ok  '} {report.path}{counts * report.is_valid}"
    for fault in report.faults:
        yield f"     {report.path}{f':{fault.line}' if fault.line else ''}: {fault.message}"
    for note in report.notes:
        yield f"     note: {note}"
    for number, instance in enumerate(report.data, 1):
        yield from (f"     instance {number}: {name} = {value}" for name, value in instance.items())
