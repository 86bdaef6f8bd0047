"""The `read` subcommand."""

from argparse import Namespace

import pytest_optfidelity as api
from pytest_optfidelity.cli.command import (
    OK,
    CommandResult,
    Commands,
    add_answer_arguments,
    add_command,
    add_solver_options,
    get_solver_options,
    read_answer_text,
)


def add_commands(commands: Commands) -> None:
    command = add_command(commands, "read", _run_read, "print the model that an answer is parsed as, in LP format")
    command.add_argument("--spec", help="the spec whose data the answer's symbols refer to")
    command.add_argument("--explain", action="store_true", help="list each span of the answer with its disposition")
    add_answer_arguments(command)
    add_solver_options(command)


def _run_read(options: Namespace) -> CommandResult:
    spec = api.load_spec(options.spec, **get_solver_options(options)) if options.spec else None
    answer = read_answer_text(options)
    if options.explain:
        from pytest_optfidelity.api import parse_for_spec
        from pytest_optfidelity.reporting.span_text import format_spans

        return format_spans(answer, parse_for_spec(answer, spec, options.part, options.unsafe_code)), OK
    parsed = api.read_answer(answer, spec=spec, part=options.part, unsafe_code=options.unsafe_code)
    return parsed.to_lp().rstrip(), OK
