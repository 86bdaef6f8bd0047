import csv

from pytest_optfidelity.cli import main
from pytest_optfidelity.reporting.terminal import render_tables
from tests.support.project import read_records
from tests.support.record_builders import build_record, build_run
from tests.support.simulated_runs import build_mixed_state_records, write_records_report

METRICS = {"optimality_gap": None, "cons_recall": 0.8, "obj_rmse": 0.0004, "latency_s": 3.0, "input_tokens": 20}
RECORDS = [
    build_record("=diet", "gpt-5", "[red]\x1b[2J", None, error="@down"),
    build_record("diet", "gpt-5", "modular", "different", METRICS, answer="x ≤ 1\u2028\ud800", objective_value=-3.5),
    build_record("lots", "gpt-5", "modular", "unreadable", truncated=True),
]


def test_report_files_escape_text(tmp_path):
    write_records_report(tmp_path, RECORDS)
    names = {"metrics.csv", "results.jsonl", "gates.json", "correlation.csv", "summary.md", "report.html"}
    assert {path.name for path in tmp_path.iterdir()} == names
    assert read_records(tmp_path) == [record.to_dict() for record in RECORDS]
    with (tmp_path / "metrics.csv").open(newline="") as file:
        unjudged, judged, _ = csv.DictReader(file)
    assert [judged[name] for name in ("objective_value", "input_tokens", "optimality_gap")] == ["-3.5", "20", ""]
    assert (unjudged["problem"], unjudged["prompt"], unjudged["error"]) == ("'=diet", "[red]\\x1b[2J", "'@down")


def test_terminal_table_shows_errors_truncation_and_small_values():
    rows = [" ".join(line.split()) for line in render_tables(RECORDS, use_color=False).splitlines()]
    assert {
        "gpt-5: 1 not judged, 1 different, 1 truncated",
        "modular failed different 1.00 0.80 1.00 1.00 - 4e-04 0.00 3.00 20",
        "modular failed truncated* - - - - - - - - -",
        "[red]\\x1b[2J error - - - - - - - - - -",
        "* truncated by the token limit: 1",
    } <= set(rows)


def test_terminal_table_colors_outcomes_on_request():
    assert "\x1b[31mfailed" in render_tables(RECORDS, use_color=True)


def test_terminal_pass_rate_excludes_undecided_answers():
    text = render_tables(build_run([2, 0], 3, "undecided"), use_color=False)
    assert "basic: pass rate 100% (2 of 2;" in text
    assert "not counted, because the verdict is undecided: 4" in text


def test_terminal_summary_and_export_separate_answers_that_are_not_llm_faults(tmp_path):
    records = build_mixed_state_records()
    text = render_tables(records, use_color=False)
    assert "a: 1 equivalent, 1 optimum matches, 1 different, 1 undecided, 1 truncated, 1 not judged" in text
    assert "optimum correct: 2 of 3" in text
    assert "not judged because of an error, and counted as not passed: 1" in text
    write_records_report(tmp_path, records)
    expected_cells = "| 1 equivalent, 1 optimum matches, 1 different | 1 undecided, 1 truncated, 1 error |"
    assert expected_cells in (tmp_path / "summary.md").read_text("utf-8")
    assert main(["report", str(tmp_path), "--out", str(tmp_path), "--tables"]) == 0
    (row,) = csv.DictReader((tmp_path / "tables/leaderboard.csv").read_text().splitlines())
    assert [row[name] for name in ("pass_rate", "undecided", "truncated", "error")] == ["0.5", "1", "1", "1"]


def test_aggregate_row_is_rejected_and_solver_noise_is_ignored(tmp_path, capsys):
    rows = "problem,prompt,llm,optimality_gap\ndiet,cot,a,0\ndiet,cot,b,1e-12\n"
    for text, status in (rows, 0), (rows + "Mean,cot,a,0\n", 2):
        (tmp_path / "m.csv").write_text(text)
        assert main(["report", str(tmp_path / "m.csv"), "--out", str(tmp_path / "out")]) == status
    assert capsys.readouterr().out.count("score 100") == 2
