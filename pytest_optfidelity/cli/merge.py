"""The `merge` subcommand."""

from argparse import Namespace
from pathlib import Path

from pytest_optfidelity.cli.command import OK, CommandResult, Commands, add_command
from pytest_optfidelity.errors import SetupError


def add_commands(commands: Commands) -> None:
    command = add_command(commands, "merge", _run_merge, "merge the results of several shards into one file")
    command.add_argument("results", type=Path, nargs="+", help="a results.jsonl, or a report directory")
    command.add_argument("--out", type=Path, required=True, metavar="FILE")


def _run_merge(options: Namespace) -> CommandResult:
    from pytest_optfidelity.records.results_file import read_results, write_results

    records = read_results(*options.results)
    try:
        write_results(options.out, records)
    except OSError as error:
        raise SetupError(f"cannot write {options.out}: {error.strerror}") from None
    return f"wrote {len(records)} results to {options.out}", OK
