import json

import numpy as np
import pytest

from pytest_optfidelity import SpecError
from pytest_optfidelity.equivalence.result import Result, Verdict
from pytest_optfidelity.records.record import Record
from pytest_optfidelity.records.record_store import RecordStore
from pytest_optfidelity.records.results_file import read_results, write_results
from tests.support.cases import TESTS
from tests.support.record_builders import build_record, build_run

STORED = TESTS / "stored/v1/results.jsonl"


def drop_added_keys(new, old):
    if isinstance(old, dict):
        return {key: drop_added_keys(new[key], value) for key, value in old.items()}
    return list(map(drop_added_keys, new, old, strict=True)) if isinstance(old, list) else new


@pytest.mark.parametrize("path", [STORED, TESTS / "stored/v1/project/report/results.jsonl"])
def test_version_1_results_preserve_all_values(path):
    stored = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    rewritten = [json.loads(record.to_json()) for record in read_results(path)]
    assert drop_added_keys(rewritten, stored) == stored


def test_missing_version_1_keys_are_derived():
    records = read_results(STORED)
    assert [record.accepted for record in records] == [True, True, False, False]
    assert records[-1].result.instance_verdicts[:2] == ("equivalent", "different")


def test_bom_and_crlf_are_ignored(tmp_path):
    (tmp_path / "results.jsonl").write_bytes(b"\xef\xbb\xbf" + STORED.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert read_results(tmp_path) == read_results(STORED)


def test_merge_preserves_unknown_keys(tmp_path):
    write_results(tmp_path / "a", [build_record(reviewer={"name": None})])
    assert read_results(tmp_path / "a")[0].to_dict()["reviewer"] == {"name": None}


def test_judged_and_unjudged_records_have_same_keys_and_no_nan():
    result = Result(Verdict.DIFFERENT, objective_value=np.float64("nan"))
    judged, unjudged = (json.loads(Record("p", "a", "b", result=value).to_json()) for value in (result, None))
    assert list(judged) == list(unjudged)
    assert (judged["objective_value"], unjudged["verdict"], unjudged["findings"]) == (None, None, [])


def test_judged_sample_replaces_error_in_either_order(tmp_path):
    write_results(tmp_path / "a", [build_record(verdict=None), build_record("q", verdict="different")])
    write_results(tmp_path / "b", [build_record()])
    for names in "ab", "ba":
        merged = read_results(*(tmp_path / name for name in names))
        assert [record.verdict for record in merged] == ["equivalent", "different"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("problem,llm", "invalid record"),
        ("[1]", "invalid record"),
        ("{}", "missing key 'verdict'"),
        ('{"version": 2}', "upgrade"),
        ('{"version": 2, "samples": []}', "got a baseline"),
    ],
)
def test_invalid_line_error_reports_line_number(tmp_path, text, message):
    (tmp_path / "r").write_text("\n" + text)
    with pytest.raises(SpecError, match=f"r:2: .*{message}"):
        read_results(tmp_path / "r")


@pytest.mark.parametrize("is_spool_available", [True, False])
def test_store_returns_complete_sorted_lines(monkeypatch, tmp_path, is_spool_available):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path if is_spool_available else tmp_path / "missing"))
    records = build_run([1, 2], 2, answer="x ≤ 1\ud800")
    store = RecordStore(reversed(records))
    assert list(store.iterate_lines()) == [record.to_json() for record in records]
    store.set_flag("run_stopped")
    assert all(json.loads(line)["run_stopped"] for line in store.iterate_lines())
