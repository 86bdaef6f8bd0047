"""A user's project in a temporary directory, in which pytest runs as a subprocess."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest

REPOSITORY = Path(__file__).parents[2]
STUDY_PROBLEMS = ("aircraft_assignment", "aircraft_landing", "diet", "knapsack")


def read_example_answer(kind: str, problem: str) -> str:
    return (REPOSITORY / "examples" / kind / problem / "basic.md").read_text(encoding="utf-8")


def extract_doc_examples(page: str, language: str) -> list[str]:
    return re.findall(rf"```{language}\n(.*?)```", (REPOSITORY / "docs" / page).read_text("utf-8"), re.DOTALL)


def get_problem_name(request: dict[str, Any]) -> str:
    title = request["messages"][0]["content"].splitlines()[0].removeprefix("Problem: ")
    return str(title.lower().replace(" ", "_"))


def read_records(directory: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (directory / "results.jsonl").read_text(encoding="utf-8").splitlines()]


class Project:
    """A temporary project that initially contains the knapsack spec, and example answers in `right/` and `wrong/`."""

    def __init__(self, pytester: pytest.Pytester) -> None:
        self._pytester, self.root = pytester, pytester.path
        self.report = self.root / "fidelity-report"
        self.write_settings("")
        self.add_spec("knapsack")
        for kind in ("right", "wrong"):
            shutil.copytree(REPOSITORY / "examples" / kind, self.root / kind)

    def write_file(self, name: str, text: str) -> None:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")

    def write_settings(self, settings: str) -> None:
        self.write_file(
            "pyproject.toml", f'[tool.pytest.ini_options]\ntestpaths = ["tests"]\n[tool.optfidelity]\n{settings}'
        )
        (self.root / "tests").mkdir(exist_ok=True)

    def add_spec(self, problem: str, appended: str = "") -> None:
        text = (REPOSITORY / "problem_specs" / f"{problem}.yaml").read_text(encoding="utf-8")
        self.write_file(f"problem_specs/{problem}.yaml", text + appended)

    def run_pytest(self, *arguments: str) -> pytest.RunResult:
        return self._pytester.runpytest_subprocess(*arguments)

    def start_pytest(self, *arguments: str) -> subprocess.Popen[str]:
        """Start pytest in a new process group, as a shell does."""
        command = [sys.executable, "-m", "pytest", *arguments]
        return self._pytester.popen(command, stdin=subprocess.DEVNULL, text=True, start_new_session=True)

    def copy_knapsack(self, count: int) -> None:
        """Replace the knapsack spec with `count` copies whose names and titles are `k0`, `k1` and so on."""
        text = (self.root / "problem_specs/knapsack.yaml").read_text(encoding="utf-8")
        (self.root / "problem_specs/knapsack.yaml").unlink()
        for index in range(count):
            self.write_file(f"problem_specs/k{index}.yaml", text.replace("title: Knapsack", f"title: k{index}"))

    def list_recorded_files(self) -> list[Path]:
        return sorted(self.root.glob("fidelity-cache/**/*.json"))

    def read_records(self) -> list[dict[str, Any]]:
        return read_records(self.report)
