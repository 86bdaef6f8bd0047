"""Reads and writes the baseline file: one JSON line per test, with only the fields that the gate uses.

Format version 1 was a copy of results.jsonl. It is still supported for reading, and an update converts it.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile
from pathlib import Path

from pydantic import TypeAdapter

from pytest_optfidelity.equivalence.result import Verdict
from pytest_optfidelity.errors import SpecError
from pytest_optfidelity.records.record import (
    ContractOutcome,
    JsonObject,
    Record,
    TestId,
    group_by_test,
    hash_json,
)
from pytest_optfidelity.records.results_file import parse_record, read_json_lines, resolve_results_file
from pytest_optfidelity.util.files import open_atomic_writer

BASELINE_VERSION = 2


@dataclass(frozen=True, slots=True)
class SampleEntry:
    # The hash of the answer's text.
    answer: str | None = None
    verdict: Verdict | None = None
    # The number of instances that the answer was judged on.
    judged: int = 0
    # If the verdict is not equivalent: the numbers of leading instances that are equivalent, and that keep the optimum.
    equivalent: int = 0
    kept: int = 0
    # For each component with a fault, the first instance that shows it.
    faults: dict[str, int] = field(default_factory=dict)
    inconclusive: str | None = None
    timed_out: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class TestEntry:
    problem: str
    llm: str
    prompt: str
    # The hashes of the spec and of all the calls.
    spec: str | None = None
    calls: str | None = None
    # The package version, the solver and the time limit.
    judging: str = ""
    instances: int = 1
    accepts_kept: bool = False
    samples: tuple[SampleEntry, ...]
    # These describe the current run, and are not stored.
    contract_outcome: ContractOutcome = ContractOutcome.MET
    run_stopped: bool = False
    rerun: bool = False


TestEntries = dict[TestId, TestEntry]
_build_entry_adapter = cache(lambda: TypeAdapter(TestEntry))


def build_entries(records: Iterable[Record]) -> TestEntries:
    """Return the baseline entries for `records`, which must be results of `Record.drop_texts`."""
    return {test_id: _build_test_entry(group) for test_id, group in group_by_test(records).items()}


def read_baseline(path: Path) -> TestEntries:
    """Read the baseline entries from `path`: a baseline of either version, a results.jsonl or a report directory."""
    return read_entries_and_records(path)[0]


def read_entries_and_records(path: Path) -> tuple[TestEntries, list[Record]]:
    """Return the baseline entries of `path`, and its records without their texts if it contains records."""
    path, records, entries = resolve_results_file(path), dict[tuple[str, str, str, int], Record](), TestEntries()
    for line, item in read_json_lines(path, _parse_line):
        if isinstance(item, Record):
            is_conflict = records.setdefault(item.sort_key, item) != item
        else:
            is_conflict = entries.setdefault(TestId(item.problem, item.llm, item.prompt), item) != item
        if is_conflict:
            raise SpecError(
                path, line, f"the entry conflicts with an earlier entry for {item.problem}::{item.llm}::{item.prompt}"
            )
    sorted_records = [records[key] for key in sorted(records)]
    return build_entries(sorted_records) | entries, sorted_records


def write_baseline(path: Path, entries: TestEntries) -> None:
    excluded_fields = {"contract_outcome", "run_stopped", "rerun"}
    with open_atomic_writer(path) as file:
        for entry in sorted(entries.values(), key=lambda entry: (entry.llm, entry.problem, entry.prompt)):
            stored = _build_entry_adapter().dump_python(entry, exclude=excluded_fields, exclude_defaults=True)
            file.write(json.dumps({"version": BASELINE_VERSION, **stored}, separators=(",", ":")) + "\n")


def _parse_line(stored: JsonObject) -> TestEntry | Record:
    if stored.get("version") == BASELINE_VERSION and "samples" in stored:
        return _build_entry_adapter().validate_python(stored)
    return parse_record({key: value for key, value in stored.items() if key != "samples"}).drop_texts()


def _build_test_entry(records: Sequence[Record]) -> TestEntry:
    first = records[0]
    judging = first.optfidelity_version, first.judging.get("solver"), first.judging.get("time_limit")
    samples = tuple(map(_build_sample_entry, records))
    return TestEntry(
        **first.test_id._asdict(),
        spec=first.spec_hash and first.spec_hash[:8],
        calls=hash_json([record.calls for record in records]) if all(record.calls for record in records) else None,
        judging=" ".join(f"{part:g}" if isinstance(part, float) else str(part) for part in judging if part),
        instances=first.instances or max(1, *(sample.judged for sample in samples)),
        accepts_kept="keeps_optimum" in first.required,
        samples=samples,
        contract_outcome=max((record.contract_outcome for record in records), key=list(ContractOutcome).index),
        run_stopped=any(record.run_stopped for record in records),
        rerun=any(record.rerun for record in records),
    )


def _build_sample_entry(record: Record) -> SampleEntry:
    if (result := record.result) is None:
        return SampleEntry()
    # The hash includes `part`, since the math and the code of one text are different answers.
    answer_hash = record.answer and hash_json([record.answer, record.judging.get("part")])
    judged_count = result.instances_judged or int(
        result.verdict == Verdict.EQUIVALENT or record.matches_optimum_only_spec
    )
    reason = record.inconclusive_reason
    if record.truncated and reason:
        return SampleEntry(answer_hash, Verdict.UNDECIDED, inconclusive=reason)
    if record.matches_optimum_only_spec:
        return SampleEntry(answer_hash, result.verdict, judged_count, equivalent=judged_count)
    if result.verdict == Verdict.EQUIVALENT:
        return SampleEntry(answer_hash, result.verdict, judged_count)
    faults = sorted(record.get_faults(), key=lambda finding: -(finding.instance or 1))
    return SampleEntry(
        answer_hash,
        result.verdict,
        judged_count,
        equivalent=_count_leading_true_flags(
            verdict == Verdict.EQUIVALENT for verdict in result.instance_verdicts[:-1]
        ),
        kept=judged_count if result.keeps_optimum else _count_leading_true_flags(result.instances_kept[:-1]),
        faults=dict(sorted({item.component: item.instance or 1 for item in faults if item.component}.items())),
        inconclusive=reason or ("the verdict is undecided" if result.verdict == Verdict.UNDECIDED else None),
        timed_out=record.is_timed_out,
    )


def _count_leading_true_flags(flags: Iterable[bool]) -> int:
    return len(list(takewhile(bool, flags)))
