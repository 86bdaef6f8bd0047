"""Loads the stored results from which `optfidelity report` rebuilds a report."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pandas import DataFrame

from pytest_optfidelity.errors import SetupError, SpecError
from pytest_optfidelity.gates.baseline import evaluate_baseline_gate
from pytest_optfidelity.gates.baseline_file import build_entries, read_baseline
from pytest_optfidelity.gates.gate import BASELINE_GATE, Gate
from pytest_optfidelity.records.record import JsonObject, Record
from pytest_optfidelity.records.results_file import RESULTS_FILE, read_results
from pytest_optfidelity.reporting.analysis.table import TEST_COLUMNS, build_table, tabulate_records
from pytest_optfidelity.reporting.gate_file import read_gates
from pytest_optfidelity.reporting.report_directory import (
    CORRELATION_FILE,
    GATES_FILE,
    METRICS_FILE,
    PAGE_FILE,
    SUMMARY_FILE,
)
from pytest_optfidelity.reporting.table_reader import read_metrics_csv

_CSV_SUFFIXES = (".csv", ".tsv", ".tab", ".txt")


@dataclass(frozen=True)
class ReportInput:
    paths: list[Path]
    baseline_path: Path | None
    table: DataFrame
    iterate_lines: Callable[[], Iterable[str]]
    gates: list[Gate]
    notes: list[str]

    def find_protected_files(self, output_directory: Path) -> set[str]:
        """Return the files in `output_directory` that must not be overwritten.

        These are the input files and, for CSV input, the result files of an existing run.
        """

        def find_inputs(paths: Sequence[Path], *names: str) -> set[str]:
            outputs = (output_directory / name for name in names)
            return {output.name for output in outputs if output.exists() and any(map(output.samefile, paths))}

        if conflicts := find_inputs(self.paths, SUMMARY_FILE, PAGE_FILE, CORRELATION_FILE, GATES_FILE):
            raise SetupError(f"the report would overwrite the input file {conflicts.pop()}; pass another --out")
        if self.baseline_path and find_inputs([self.baseline_path], RESULTS_FILE):
            raise SetupError(f"the report would overwrite the baseline {self.baseline_path}; pass another --out")
        if not _is_csv(self.paths[0]):
            return find_inputs(self.paths, RESULTS_FILE) if len(self.paths) == 1 else set()
        if (output_directory / RESULTS_FILE).exists() or find_inputs(self.paths, METRICS_FILE):
            return {RESULTS_FILE, METRICS_FILE, GATES_FILE}
        return {RESULTS_FILE}


def load_report_input(input_paths: Sequence[Path], baseline_path: Path | None = None) -> ReportInput:
    paths = list({path.resolve(): path for path in map(_resolve_file, input_paths)}.values())
    baseline_path = _resolve_file(baseline_path) if baseline_path else None
    csv_paths = [path for path in [*paths, baseline_path] if path and _is_csv(path)]
    if csv_paths and (baseline_path or len(csv_paths) < len(paths)):
        action = "compared with a baseline" if baseline_path else f"merged with a {RESULTS_FILE}"
        raise SpecError(csv_paths[0], None, f"contains only metrics and cannot be {action}; pass its {RESULTS_FILE}")
    rows, notes = _read_csv_files(csv_paths)
    records = [] if csv_paths else read_results(*paths)
    if not (rows or records):
        raise SpecError(paths[0], None, "contains no results; expected at least 1 record")
    table = build_table(rows) if rows else tabulate_records(records)

    gates: list[Gate] = []
    for gates_path in filter(Path.is_file, dict.fromkeys(path.parent / GATES_FILE for path in paths)):
        if (stored_gates := read_gates(gates_path, table)) is None:
            notes.append(f"{gates_path} is ignored, because its gates were evaluated on other results")
        gates = stored_gates or gates
    if baseline_path:
        gate = evaluate_baseline_gate(read_baseline(baseline_path), build_entries(map(Record.drop_texts, records)))
        gates = [gate, *(other for other in gates if other.name != BASELINE_GATE)]
    iterate_lines = (lambda: map(json.dumps, rows)) if rows else (lambda: map(Record.to_json, records))
    return ReportInput(paths, baseline_path, table, iterate_lines, gates, notes)


def _resolve_file(path: Path) -> Path:
    if not path.is_dir():
        return path
    for name in RESULTS_FILE, METRICS_FILE:
        if (path / name).is_file():
            return path / name
    raise SpecError(path, None, f"is a directory that contains neither {RESULTS_FILE} nor {METRICS_FILE}")


def _is_csv(path: Path) -> bool:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise SpecError(path, None, f"has the unsupported extension {path.suffix}; export the worksheet as CSV")
    return path.suffix.lower() in _CSV_SUFFIXES


def _read_csv_files(paths: Sequence[Path]) -> tuple[list[JsonObject], list[str]]:
    rows, notes = list[JsonObject](), list[str]()
    for path in paths:
        file_rows, file_notes = read_metrics_csv(path)
        rows += file_rows
        counts = Counter(tuple(row[name] for name in (*TEST_COLUMNS, "sample")) for row in rows)
        if duplicates := [key for key, count in counts.items() if count > 1]:
            raise SpecError(path, None, "has a duplicate row for {}::{}::{}, sample {}".format(*duplicates[0]))
        notes += [f"in {path}, {note}" for note in file_notes]
    return rows, notes
