"""The `compare` subcommand."""

import json
from argparse import Namespace
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_optfidelity.cli.command import FAILED, OK, USAGE_ERROR, CommandResult, Commands, add_command
from pytest_optfidelity.errors import SetupError

if TYPE_CHECKING:
    from pytest_optfidelity.gates.baseline_file import TestEntries
    from pytest_optfidelity.gates.gate import Gate

# In decreasing precedence.
_EXIT_STATUSES = {"failed": FAILED, "error": USAGE_ERROR, "passed": OK}


def add_commands(commands: Commands) -> None:
    command = add_command(commands, "compare", _run_compare, "test two runs, prompts or LLMs for a regression")
    command.add_argument("baseline", type=Path, help="a baseline, a results.jsonl or a report directory")
    command.add_argument("results", type=Path, nargs="?", help="the later run (default: the same file)")
    for name in "prompts", "llms":
        command.add_argument(f"--{name}", nargs=2, metavar=("OLD", "NEW"), help=f"compare these two {name}")
    command.add_argument("--whole", action="store_true", help="reject results that lack a problem of the baseline")
    command.add_argument("--json", action="store_true", help="print the complete comparison as JSON")


def _run_compare(options: Namespace) -> CommandResult:
    from pytest_optfidelity.gates.baseline import evaluate_baseline_gate
    from pytest_optfidelity.gates.baseline_file import read_baseline, read_entries_and_records
    from pytest_optfidelity.gates.stored_run import evaluate_stored_gates
    from pytest_optfidelity.reporting.gate_text import format_gate

    if not (options.results or options.prompts or options.llms):
        raise SetupError("missing argument: expected a second results file, --prompts OLD NEW or --llms OLD NEW")
    baseline = read_baseline(options.baseline)
    current, records = read_entries_and_records(options.results) if options.results else (baseline, [])
    for field, names in ("prompt", options.prompts), ("llm", options.llms):
        if names:
            baseline, current = (
                _select_entries(baseline, field, *names),
                _select_entries(current, field, names[1], names[1]),
            )
            records = []
    gate = evaluate_baseline_gate(baseline, current, require_all_problems=options.whole)
    if names := options.llms or options.prompts:
        gate = _label_comparison(gate, *names)
    other_gates = evaluate_stored_gates(records)
    outcome = min((item.outcome for item in (gate, *other_gates)), key=list(_EXIT_STATUSES).index)
    if options.json:
        text = json.dumps(asdict(replace(gate, outcome=outcome)) | {"gates": list(map(asdict, other_gates))}, indent=2)
    else:
        text = "\n".join([format_gate(gate), *(f"{item.name} {item.outcome}: {item.message}" for item in other_gates)])
    return text, _EXIT_STATUSES[outcome]


def _label_comparison(gate: Gate, old_name: str, new_name: str) -> Gate:
    """Add both names to the message of `gate`. It passes if only `new_name` has correct answers."""
    from pytest_optfidelity.records.record import Outcome

    comparison = gate.comparison
    if comparison and not comparison.before.successes and comparison.after.successes:
        message = f"no regression: correct answers went from {comparison.before} to {comparison.after}"
        gate = replace(gate, outcome=Outcome.PASSED, message=message)
    return replace(gate, message=f"{gate.message} (baseline: {old_name}; compared: {new_name})")


def _select_entries(entries: TestEntries, field: str, name: str, new_name: str) -> TestEntries:
    """Return the `entries` whose `field` equals `name`, with `new_name` substituted in their keys."""
    selected = {
        key._replace(**{field: new_name}): entry for key, entry in entries.items() if getattr(key, field) == name
    }
    if not selected:
        names = ", ".join(sorted({getattr(key, field) for key in entries}))
        raise SetupError(f"{field} `{name}` not found in the results; expected one of {names}")
    return selected
