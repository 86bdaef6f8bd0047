"""Reads, merges and writes results.jsonl."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from pytest_optfidelity.equivalence.result import JUDGED_METRICS, METRICS, Result, UndecidedCause, Verdict
from pytest_optfidelity.errors import SpecError
from pytest_optfidelity.records.record import RECORD_VERSION, ContractOutcome, JsonObject, Outcome, Record, parse_json
from pytest_optfidelity.util.files import open_atomic_writer, read_text_file

RESULTS_FILE = "results.jsonl"
_RESULT_KEYS = {item.name for item in fields(Result)}
_RECORD_KEYS = {item.name for item in fields(Record)} - {"result", "extra"}
_KNOWN_KEYS = {"version", *_RESULT_KEYS, *_RECORD_KEYS}
_build_record_adapter = cache(lambda: TypeAdapter(Record))


def resolve_results_file(path: Path) -> Path:
    return path / RESULTS_FILE if path.is_dir() else path


def read_results(*paths: Path) -> list[Record]:
    """Return the sorted records in the given files or report directories.

    A judged sample overrides its error record.
    """
    merged: dict[object, Record] = {}
    for path in map(resolve_results_file, paths):
        for line, record in read_json_lines(path, parse_record):
            previous = merged.setdefault(record.sort_key, record)
            if (
                previous.result
                and record.result
                and (previous.answer, previous.verdict) != (record.answer, record.verdict)
            ):
                raise SpecError(
                    path,
                    line,
                    f"the record conflicts with an earlier result of {record.test_id}, sample {record.sample}",
                )
            merged[record.sort_key] = min(previous, record, key=lambda item: (item.result is None, item.run_stopped))
    return sorted(merged.values(), key=lambda record: record.sort_key)


def write_results(path: Path, records: Iterable[Record]) -> None:
    with open_atomic_writer(path) as file:
        file.writelines(record.to_json() + "\n" for record in records)


def read_json_lines[Item](path: Path, parse_item: Callable[[JsonObject], Item]) -> Iterator[tuple[int, Item]]:
    """Yield `(line number, parse_item(value))` for each non-empty line of `path`.

    Raise `SpecError` for an invalid line.
    """
    for line, text in enumerate(read_text_file(path).split("\n"), 1):
        if not text.strip():
            continue
        try:
            yield line, parse_item(parse_json(text))
        except ValidationError as error:
            details = error.errors()[0]
            key_path = ".".join(str(key) for key in details["loc"] if key not in ("result", "int"))
            raise SpecError(path, line, f"invalid value for {key_path}: {details['msg']}") from None
        except KeyError as error:
            raise SpecError(path, line, f"invalid record: missing key {error}") from None
        except UnsupportedVersion as error:
            raise SpecError(path, line, str(error)) from None
        except ValueError, TypeError, AttributeError, RecursionError:
            raise SpecError(path, line, "invalid record: expected one JSON object on each line") from None


class UnsupportedVersion(Exception):
    """Raised when a stored line has an unsupported format version."""


def parse_record(stored: JsonObject) -> Record:
    if "samples" in stored and "verdict" not in stored:
        raise UnsupportedVersion(f"expected a run's {RESULTS_FILE}, got a baseline file, which contains no records")
    if (version := stored.get("version", RECORD_VERSION)) != RECORD_VERSION:
        raise UnsupportedVersion(
            f"unsupported format version {version}, expected {RECORD_VERSION}; upgrade pytest-optfidelity"
        )
    verdict = stored["verdict"]
    stored = _fill_missing_keys(
        {key: value for key, value in stored.items() if value is not None or key not in _KNOWN_KEYS}
    )
    values = {key: stored[key] for key in stored.keys() & _RECORD_KEYS}
    values |= {key: str(stored[key]) for key in ("problem", "llm", "prompt")}
    values["metrics"] = metrics = dict.fromkeys(METRICS) | stored.get("metrics", {})
    values["extra"] = {key: value for key, value in stored.items() if key not in _KNOWN_KEYS}
    if verdict is not None:
        values["result"] = {key: stored[key] for key in stored.keys() & _RESULT_KEYS if key != "reward"}
        values["result"]["metrics"] = {name: metrics[name] for name in JUDGED_METRICS}
    return _build_record_adapter().validate_python(values)


def _fill_missing_keys(stored: JsonObject) -> JsonObject:
    """Derive the keys that were added to format version 1 after `stored` was written."""
    verdict = stored.get("verdict")
    is_equivalent = verdict == Verdict.EQUIVALENT
    stored.setdefault(
        "outcome", Outcome.ERROR if verdict is None else Outcome.PASSED if is_equivalent else Outcome.FAILED
    )
    stored.setdefault("accepted", verdict is not None and not stored.get("broken", not is_equivalent))
    if stored.setdefault("test_outcome", stored["outcome"]) in (Outcome.FAILED, Outcome.XFAILED):
        stored.setdefault("contract_outcome", ContractOutcome.DEFAULT_VERDICT_UNMET)
    if verdict == Verdict.UNDECIDED and "time limit" in stored.get("reason", ""):
        stored.setdefault("undecided_cause", UndecidedCause.TIME_LIMIT)
    # A witness comes from the first instance on which the models differ.
    equivalent_count = stored["witness"]["instance"] - 1 if "witness" in stored else 0
    other_count = stored.get("instances_judged", 0) - equivalent_count
    stored.setdefault("instance_verdicts", [Verdict.EQUIVALENT] * equivalent_count + [verdict] * other_count)
    return stored
