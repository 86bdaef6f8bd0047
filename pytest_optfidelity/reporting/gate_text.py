"""Formats a gate's result as plain text."""

from collections.abc import Iterator, Sequence

from pytest_optfidelity.gates.gate import FamilyChange, Gate, ProblemChange
from pytest_optfidelity.util.text import escape_control_characters

_MAX_CHANGE_COUNT = 20


def format_gate(gate: Gate) -> str:
    lines = [gate.message]
    if comparison := gate.comparison:
        lines += _format_changes("problems that got worse (correct answers)", comparison.worse)
        lines += _format_changes("components that got worse (answers with a fault in it)", comparison.worse_families)
        lines += _format_changes("problems that got better (correct answers)", comparison.better)
        lines += _format_changes("components that got better (answers with a fault in it)", comparison.better_families)
        lines += [f"note: {note}" for note in comparison.notes]
    return escape_control_characters("\n".join(lines))


def _format_changes(heading: str, changes: Sequence[ProblemChange | FamilyChange]) -> Iterator[str]:
    if changes:
        yield f"{heading}:"
    for change in changes[:_MAX_CHANGE_COUNT]:
        name = f"{change.problem}::{change.llm}::{change.prompt}"
        if isinstance(change, FamilyChange):
            yield f"    {name} [{change.component}]: {change.before} -> {change.after}"
        else:
            yield f"    {name}: {change.before} -> {change.after}" + " (collapsed)" * change.collapsed
    if len(changes) > _MAX_CHANGE_COUNT:
        yield f"    and {len(changes) - _MAX_CHANGE_COUNT} more"
