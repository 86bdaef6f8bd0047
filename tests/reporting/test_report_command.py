import csv
import json

import pytest

from pytest_optfidelity.cli import main
from pytest_optfidelity.gates.gate import Gate
from tests.support.exports import assert_export_is_inert
from tests.support.project import read_records
from tests.support.record_builders import build_record, build_run, compare_runs
from tests.support.simulated_runs import (
    build_injection_records,
    write_records_report,
)

CORRECT = [build_record(problem, sample=sample) for problem in ("=p", "q") for sample in range(5)]
WRONG = [build_record(record.problem, sample=record.sample, verdict="different") for record in CORRECT]
GATES = [compare_runs(CORRECT, WRONG), Gate("mean_cons_recall", "passed", "it is 1")]
TABLE = "problem,prompt,llm,cons_recall,cons_rmse,var_recall\np,q,weak,0.5,2,1\np,q,strong,1,0,1\np,q,fair,0.75,1,1\n"


@pytest.fixture
def run_report(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run_report(*arguments, status=0):
        assert main(["report", *arguments]) == status
        return "".join(capsys.readouterr())

    return run_report


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.mark.parametrize("source", ["run", "run/results.jsonl"])
def test_rebuilt_report_equals_original(tmp_path, run_report, source):
    write_records_report(tmp_path / "run", WRONG, GATES)
    assert "baseline failed: regression" in run_report(source, "--out", "again")
    assert read_directory(tmp_path / "again") == read_directory(tmp_path / "run")


def test_metrics_csv_rebuilds_report_without_results_file(tmp_path, run_report):
    write_records_report(tmp_path / "run", WRONG, GATES)
    run_report("run/metrics.csv", "--out", "again")
    rebuilt, original = read_directory(tmp_path / "again"), read_directory(tmp_path / "run")
    assert {name for name in original if rebuilt.get(name) != original[name]} == {"results.jsonl", "report.html"}
    assert "results.jsonl" not in rebuilt


def test_metrics_only_table_is_ranked_and_correlated(tmp_path, run_report):
    (tmp_path / "metrics.csv").write_text(TABLE)
    ranking = [line.split(":")[0] for line in run_report("metrics.csv", "--out", ".").splitlines()[2:5]]
    assert ranking == ["1. strong", "2. fair", "3. weak"]
    assert (tmp_path / "metrics.csv").read_text() == TABLE
    with (tmp_path / "correlation.csv").open(newline="") as file:
        rows = {row.pop("metric"): row for row in csv.DictReader(file)}
    assert float(rows["cons_recall"]["cons_rmse"]) == float(rows["cons_rmse"]["cons_recall"]) == pytest.approx(-1)
    assert (rows["cons_rmse"]["cons_rmse"], set(rows["var_recall"].values())) == ("1.0", {""})


def test_csv_input_does_not_overwrite_run_files(tmp_path, run_report):
    write_records_report(tmp_path / "run", WRONG, GATES)
    before = read_directory(tmp_path / "run")
    (tmp_path / "other.csv").write_text(TABLE)
    run_report("other.csv", "--out", "run")
    changed = {name for name, content in read_directory(tmp_path / "run").items() if content != before[name]}
    assert changed == {"report.html", "summary.md", "correlation.csv"}


def test_merged_report_omits_shard_gates(tmp_path, run_report):
    write_records_report(tmp_path / "one", CORRECT[:5], GATES[1:])
    write_records_report(tmp_path / "two", CORRECT[5:])
    output = run_report("two", "one", "--out", "all")
    assert read_records(tmp_path / "all") == [record.to_dict() for record in CORRECT]
    assert "gates.json is ignored" in output
    assert "mean_cons_recall" not in output


def test_baseline_sets_exit_status_and_is_not_overwritten(tmp_path, run_report):
    write_records_report(tmp_path / "old", CORRECT)
    write_records_report(tmp_path / "new", WRONG)
    assert "baseline passed" in run_report("old", "--baseline", "old", "--out", "out")
    assert "baseline failed" in run_report("new", "--baseline", "old", "--out", "out", status=1)
    assert "would overwrite the baseline" in run_report("new", "--baseline", "old", "--out", "old", status=2)
    assert read_records(tmp_path / "old") == [record.to_dict() for record in CORRECT]


def test_output_has_no_control_characters(tmp_path, run_report):
    write_records_report(tmp_path / "run", build_injection_records())
    output = run_report("run", "--out", "out")
    assert "\\x1b[2J\\u202e" in output
    assert not {"\x1b", "\u202e"} & set(output)
    assert "\n# heading" not in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.jsonl --out out", "absent.jsonl: cannot read the file"),
        ("empty.jsonl --out out", "empty.jsonl: contains no results"),
        (". --out out", "contains neither results.jsonl nor metrics.csv"),
        ("table.csv run --out out", "cannot be merged"),
        ("table.csv --baseline run --out out", "cannot be compared with a baseline"),
        ("table.csv copy.csv --out out", "copy.csv: has a duplicate row for p::weak::q"),
        ("table.xlsx --out out", "export the worksheet as CSV"),
        ("run --out table.csv", "cannot write the report to table.csv"),
        ("edited.jsonl --out out", "edited.jsonl:1: invalid value for metrics.cons_recall"),
        ("damaged --out out", "gates.json: is not a valid gates file"),
    ],
)
def test_invalid_input_prints_one_line(tmp_path, run_report, arguments, message):
    for directory in "run", "damaged":
        write_records_report(tmp_path / directory, CORRECT)
    for name, text in {"table.csv": TABLE, "copy.csv": TABLE, "empty.jsonl": "", "damaged/gates.json": "[]"}.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "edited.jsonl").write_text(json.dumps(build_record().to_dict() | {"metrics": {"cons_recall": "high"}}))
    (line,) = run_report(*arguments.split(), status=2).splitlines()
    assert message in line


def test_tables_are_exported_in_three_formats(tmp_path, run_report):
    write_records_report(tmp_path / "run", WRONG, GATES)
    run_report("run", "--out", "out", "--tables")
    files = {name: content.decode() for name, content in read_directory(tmp_path / "out/tables").items()}
    assert {name.rpartition(".")[2] for name in files} == {"csv", "tex", "md"}
    assert files["changed_problems.csv"].splitlines()[1] == "'=p,a,basic,5 of 5,0 of 5,True"
    assert "| q | a | basic | 5 of 5 | 0 of 5 | True |" in files["changed_problems.md"]
    assert "rank & llm & pass\\_rate & pass\\_rate\\_lower" in files["leaderboard.tex"]


def test_exported_tables_escape_untrusted_text(tmp_path, run_report):
    write_records_report(tmp_path / "run", build_injection_records())
    run_report("run", "--out", "out", "--tables")
    for path in (tmp_path / "out/tables").iterdir():
        assert_export_is_inert(path.suffix, path.read_text("utf-8"))


def test_compare_names_both_llms_and_accepts_improvement_from_zero(tmp_path, capsys):
    write_records_report(tmp_path, [*build_run([0, 0], llm="weak"), *build_run([5, 5], llm="strong")])
    assert main(["compare", str(tmp_path), "--llms", "weak", "strong"]) == 0
    assert "from 0 of 10 to 10 of 10 (baseline: weak; compared: strong)" in capsys.readouterr().out
    assert main(["compare", str(tmp_path), "--llms", "strong", "weak"]) == 1
