import json
import subprocess
import sys
from pathlib import Path

from tests.support.cases import TESTS

CASES = TESTS / "cases"
KNAPSACK = CASES / "specs/knapsack.yaml"


def run_cli(*arguments, stdin_text=None):
    command = [Path(sys.executable).with_name("optfidelity"), *arguments]
    return subprocess.run(command, input=stdin_text, capture_output=True, encoding="utf-8", check=False)


def test_score_prints_findings_and_sets_exit_status():
    right, wrong = (run_cli("score", KNAPSACK, CASES / f"answers/knapsack/{name}.md") for name in ("a12", "a03"))
    assert (right.returncode, wrong.returncode) == (0, 1)
    assert "missing [capacity]" in wrong.stdout
    assert "cons_recall     0.5" in wrong.stdout


def test_json_option_prints_only_json_output():
    process = run_cli(
        "score", CASES / "specs/aircraft_landing.yaml", CASES / "answers/aircraft_landing/a04.md", "--json"
    )
    assert json.loads(process.stdout)["verdict"] == "different"


def test_read_output_is_valid_diff_input(tmp_path):
    for name in "a12", "a05":
        (tmp_path / f"{name}.lp").write_text(
            run_cli("read", CASES / f"answers/knapsack/{name}.md", "--spec", KNAPSACK).stdout
        )
    process = run_cli("diff", tmp_path / "a12.lp", tmp_path / "a05.lp", "--json")
    assert (process.returncode, json.loads(process.stdout)["verdict"]) == (0, "equivalent")


def test_error_message_is_one_escaped_line():
    unreadable, missing = (
        run_cli("read", "-", stdin_text="max x\ns.t. x <= \x1b[31m"),
        run_cli("score", "absent.yaml", "-", stdin_text=""),
    )
    assert (unreadable.returncode, missing.returncode) == (1, 2)
    assert unreadable.stderr.count("\n") == missing.stderr.count("\n") == 1
    assert "\x1b" not in unreadable.stderr


def test_explain_option_lists_span_dispositions():
    answer = "max 3x + 2y\ns.t.\nx + y <= 4\n\n## Solution \x1b[31m\nx = 4, y = 0"
    process = run_cli("read", "-", "--explain", stdin_text=answer)
    rows = [line.split()[:3] for line in process.stdout.splitlines()]
    assert ["3", "consumed", "constraint"] in rows
    assert ["6", "ignored"] in [row[:2] for row in rows]
    assert "\x1b" not in process.stdout
