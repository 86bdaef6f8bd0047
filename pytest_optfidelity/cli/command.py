"""Helpers that the subcommands share."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pytest_optfidelity.config.options import Options
from pytest_optfidelity.util.files import read_text_file

type Commands = argparse._SubParsersAction[argparse.ArgumentParser]

OK, FAILED, USAGE_ERROR = 0, 1, 2
# The text to print, and the exit status.
CommandResult = tuple[str, int]


def add_command(
    commands: Commands, name: str, run_command: Callable[[argparse.Namespace], CommandResult], description: str
) -> argparse.ArgumentParser:
    command = commands.add_parser(name, help=description, description=description)
    command.set_defaults(run=run_command)
    return command


def add_solver_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("--solver", choices=["ortools", "gurobi"], default=Options.solver)
    command.add_argument(
        "--time-limit", type=float, default=Options.time_limit, metavar="SECONDS", help="for each solve"
    )


def get_solver_options(options: argparse.Namespace) -> dict[str, Any]:
    return {"solver": options.solver, "time_limit": options.time_limit}


def add_answer_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("answer", help="a file with the LLM's text, or - for standard input")
    command.add_argument("--part", choices=["math", "code"], help="the part to read, if the answer has both")
    command.add_argument("--unsafe-code", action="store_true", help="run the answer's code without a sandbox")


def read_answer_text(options: argparse.Namespace) -> str:
    return sys.stdin.read() if options.answer == "-" else read_text_file(Path(options.answer))
