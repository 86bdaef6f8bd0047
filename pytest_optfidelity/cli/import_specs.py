"""The `import` subcommand."""

import json
import sys
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from pytest_optfidelity.cli.command import FAILED, OK, CommandResult, Commands, add_command, add_solver_options


def add_commands(commands: Commands) -> None:
    command = add_command(commands, "import", _run_import, "make specs from a benchmark, a script or a model file")
    command.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a benchmark, or a .py, .lp or .mps file")
    description_help = "a model's problem in prose, or a .md or .txt file with it; default: NAME.md or NAME.txt"
    command.add_argument("--description", metavar="TEXT", help=description_help)
    command.add_argument("--out", type=Path, metavar="DIR", help="default: the project's spec directory")
    command.add_argument("--json", action="store_true", help="print the result for every problem as JSON")
    add_solver_options(command)


def _run_import(options: Namespace) -> CommandResult:
    from pytest_optfidelity.authoring.importers.importer import import_paths
    from pytest_optfidelity.authoring.project_files import find_project_root, get_default_spec_directory
    from pytest_optfidelity.solvers.solver import Solver

    directory = options.out or get_default_spec_directory(find_project_root())
    pending = import_paths(options.paths, directory, options.description, Solver(options.solver, options.time_limit))
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

        columns = "importing", MofNCompleteColumn(), TimeElapsedColumn()
        with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
            pending = iter(list(progress.track(pending)))
    results = list(pending)
    imported_count = sum(bool(result.spec) for result in results)
    status = OK if imported_count and all(result.spec or result.skipped for result in results) else FAILED
    if options.json:
        return json.dumps(list(map(asdict, results)), indent=2), status
    lines = [f"note: {result.spec}: {note}" for result in results if result.spec for note in result.notes]
    lines += [f"skipped: {result.source}: {result.reason}" for result in results if result.skipped]
    lines += [
        f"not imported: {result.source}: {result.reason}" for result in results if not (result.spec or result.skipped)
    ]
    return "\n".join([*lines, f"{imported_count} of {len(results)} imported into {directory}"]), status
