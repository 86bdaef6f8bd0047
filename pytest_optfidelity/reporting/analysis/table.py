"""Builds the data frame with one row per answer, from records or from parsed CSV rows."""

from collections.abc import Iterable, Sequence
from typing import Any

from pandas import DataFrame

from pytest_optfidelity.equivalence.result import METRICS, FindingKind
from pytest_optfidelity.records.record import RECORD_VERSION, JsonObject, Record
from pytest_optfidelity.util.text import escape_control_characters

TEST_COLUMNS = ["problem", "llm", "prompt"]
FRACTION_METRICS = ("cons_precision", "cons_recall", "var_precision", "var_recall")
CSV_COLUMNS = (
    *("problem", "prompt", "llm", "sample", "outcome", "verdict", "proved", "objective_value"),
    *METRICS,
    *("truncated", "error", "version", "accepted", "status", "keeps_optimum", "test_outcome", "difficulty"),
    *("spec_hash", "prompt_hash", "model", "parameters", "judging", "optfidelity_version", "versions"),
    *("optimum_correct", "reward", "undecided_cause", "instances", "instances_judged"),
)
# A CSV file has no values for these. `faults` maps a finding's kind and component to its message.
RECORD_COLUMNS = ("tags", "components", "faults")


# The objective finding of a spec without a reference has no component.
_DEFAULT_COMPONENTS = {FindingKind.OBJECTIVE: "objective"}


def build_table(rows: Sequence[JsonObject]) -> DataFrame:
    """Return a table of Python objects, with None for a missing value. Keys of no known column are custom metrics."""
    known_columns = [*CSV_COLUMNS, *RECORD_COLUMNS]
    columns = known_columns + sorted({key for row in rows for key in row}.difference(known_columns))
    return DataFrame([list(map(row.get, columns)) for row in rows], columns=columns, dtype=object)


def tabulate_records(records: Iterable[Record]) -> DataFrame:
    return build_table(list(map(_build_row, records)))


def get_custom_metrics(table: DataFrame) -> list[str]:
    return list(table.columns[len(CSV_COLUMNS) + len(RECORD_COLUMNS) :])


def convert_to_json_rows(table: DataFrame) -> list[list[Any]]:
    """Return the numeric `table` as nested lists, with None for NaN and infinity."""
    rows: list[list[Any]] = table.astype(object).where(table.abs() < float("inf"), None).to_numpy().tolist()
    return rows


def _build_row(record: Record) -> JsonObject:
    last_call = record.calls[-1] if record.calls else {}
    faults = {
        (
            str(item.kind),
            escape_control_characters(item.component or _DEFAULT_COMPONENTS.get(item.kind, "")),
        ): item.message
        for item in record.get_faults()
    }
    return {
        **{escape_control_characters(name): value for name, value in record.custom_metrics.items()},
        **{name: getattr(record, name, getattr(record.result, name, None)) for name in (*CSV_COLUMNS, *RECORD_COLUMNS)},
        **record.metrics,
        "version": RECORD_VERSION,
        "model": last_call.get("model"),
        "parameters": last_call.get("parameters"),
        "faults": {("error", ""): record.error} if record.error else faults,
    }
