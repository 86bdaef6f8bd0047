"""Tests that the recorded answers, baseline and report of release 0.1.0, in `stored/v1/project`, remain usable."""

import csv
import json
import shutil

import pytest

from pytest_optfidelity.cli import main
from tests.support.cases import TESTS

STORED_PROJECT = TESTS / "stored/v1/project"


def collect_key_paths(value, prefix=""):
    if isinstance(value, list):
        return {path for item in value for path in collect_key_paths(item, prefix)}
    if not isinstance(value, dict) or prefix.endswith((".points", ".parameters")):
        return {prefix}
    return {prefix} | {path for key, item in value.items() for path in collect_key_paths(item, f"{prefix}.{key}")}


def read_report_keys(directory):
    records = [json.loads(line) for line in (directory / "results.jsonl").read_text("utf-8").splitlines()]
    return collect_key_paths({"results": records, "gates": json.loads((directory / "gates.json").read_text("utf-8"))})


def read_csv_header(directory):
    with (directory / "metrics.csv").open(newline="", encoding="utf-8") as file:
        return next(csv.reader(file))


@pytest.mark.parametrize("arguments", [[], ["--fidelity-replay"]])
def test_released_answers_replay_against_released_baseline(project, arguments):
    """A replay must send no request: the configured endpoint is unreachable, and no API key is set."""
    shutil.copytree(STORED_PROJECT, project.root, dirs_exist_ok=True)
    result = project.run_pytest(*arguments)
    result.assert_outcomes(passed=1, xfailed=1)
    result.stdout.fnmatch_lines(["baseline passed: no regression: correct answers went from 5 of 6 to 5 of 6*"])
    result.stdout.no_fnmatch_line("new calls*")
    assert read_report_keys(STORED_PROJECT / "report") <= read_report_keys(project.report)
    released_header = read_csv_header(STORED_PROJECT / "report")
    assert read_csv_header(project.report)[: len(released_header)] == released_header


@pytest.mark.parametrize("source", ["report", "report/metrics.csv"])
def test_released_report_rebuilds_with_its_gates(tmp_path, capsys, source):
    assert main(["report", str(STORED_PROJECT / source), "--out", str(tmp_path)]) == 0
    assert "baseline passed: no regression" in capsys.readouterr().out


def test_released_baseline_compares_with_released_results():
    assert main(["compare", str(STORED_PROJECT / "baseline.jsonl"), str(STORED_PROJECT / "report")]) == 0
