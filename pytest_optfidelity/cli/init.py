"""The `init` and `schema` subcommands."""

import shlex
from argparse import Namespace
from pathlib import Path

from pytest_optfidelity.cli.command import OK, CommandResult, Commands, add_command


def add_commands(commands: Commands) -> None:
    init = add_command(commands, "init", _run_init, "create a spec, a prompt, sample answers and settings")
    init.add_argument("directory", nargs="?", type=Path, default=Path(), help="default: the working directory")
    add_command(commands, "schema", _run_schema, "print the JSON Schema of a spec, for editors")


def _run_init(options: Namespace) -> CommandResult:
    from pytest_optfidelity.authoring.scaffold import SAMPLE_LLM, SAMPLE_PROMPT, scaffold_project

    result = scaffold_project(options.directory)
    steps = {f"cd {shlex.quote(str(options.directory))}": "go to the project"} if options.directory != Path() else {}
    if result.has_sample:
        prompt = "" if result.has_settings else f" --prompt={SAMPLE_PROMPT}"
        steps["pytest" if result.has_settings else f"pytest --llm={SAMPLE_LLM}{prompt}"] = (
            "judge a sample; needs no key"
        )
        steps[f"pytest --llm={SAMPLE_LLM.replace('right', 'wrong')}{prompt}"] = "see the findings for a wrong answer"
    steps["pytest --llm=gpt-6-sol"] = "ask an LLM; needs OPENAI_API_KEY"
    steps["optfidelity check"] = "test the specs themselves, after each edit"
    lines = [f"{action:9}{path}" for path, action in result.files.items()]
    lines += [] if result.has_sample else ["The project already has specs, so no sample was added."]
    width = max(map(len, steps))
    return "\n".join([*lines, "", "Next:", *(f"  {step:{width}}  # {purpose}" for step, purpose in steps.items())]), OK


def _run_schema(options: Namespace) -> CommandResult:
    from pytest_optfidelity.authoring.json_schema import generate_spec_schema

    return generate_spec_schema(), OK
