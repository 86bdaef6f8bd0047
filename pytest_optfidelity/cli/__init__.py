"""The `optfidelity` command. Each module adds its subcommands, and imports their dependencies on use."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import suppress

from pytest_optfidelity.cli import check, compare, import_specs, init, merge, read, report, score
from pytest_optfidelity.cli.command import FAILED, USAGE_ERROR
from pytest_optfidelity.errors import SetupError, UnreadableAnswer
from pytest_optfidelity.util.memory import defer_garbage_collection, skip_collection_at_exit
from pytest_optfidelity.util.text import escape_control_characters


def main(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
    skip_collection_at_exit()
    try:
        with defer_garbage_collection():
            output, status = options.run(options)
    except (SetupError, UnreadableAnswer) as error:
        print(escape_control_characters(f"optfidelity: {error}"), file=sys.stderr)
        return USAGE_ERROR if isinstance(error, SetupError) else FAILED
    with suppress(BrokenPipeError):  # The reader closed the pipe, as `head` does.
        print(escape_control_characters(output), flush=True)
    return int(status)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="optfidelity",
        description="Check the optimization models that LLMs write.",
        epilog="Exit status: 0 on success, 1 if the check fails, 2 for an invalid file or argument.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in score, read, report, check, init, import_specs, compare, merge:
        module.add_commands(commands)
    return parser
