"""Runs the examples in the docs, except those of extending.md, which tests/plugin/test_extending.py runs."""

import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from pytest_optfidelity import load_spec
from pytest_optfidelity.cli import build_parser
from pytest_optfidelity.config.options import OPTIONS, format_option_name
from pytest_optfidelity.config.settings import load_settings
from pytest_optfidelity.llm.prompt_templates import PromptTemplates
from tests.support.project import REPOSITORY, extract_doc_examples, get_problem_name, read_example_answer, read_records

DOCS = REPOSITORY / "docs"
PAGES = [*sorted(str(path.relative_to(DOCS)) for path in DOCS.rglob("*.md")), "../README.md", "../CHANGELOG.md"]
# A code block, with the text before it.
CODE_BLOCK = re.compile(r"(.*?)^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
OFFLINE_HEADING = "## Without an API key"
# `make wheel` tests the installation.
INSTALL_COMMANDS = ("pip ", "python3.14 ", "source ")


def read_page(page):
    return (DOCS / page).read_text("utf-8")


def extract_commands(page, program):
    lines = (line for example in extract_doc_examples(page, "sh") for line in example.splitlines())
    argument_lists = (shlex.split(line.partition(" > ")[0], comments=True) for line in lines)
    return [item[1:] for item in argument_lists if item[:1] == [program]]


def test_example_spec_loads(tmp_path):
    (tmp_path / "lots.yaml").write_text(extract_doc_examples("specs.md", "yaml")[0])
    assert [round(reference.optimum) for reference in load_spec(tmp_path / "lots.yaml").references] == [120, 14]


def test_python_example_runs(monkeypatch):
    monkeypatch.chdir(REPOSITORY)
    namespace = {}
    exec(extract_doc_examples("python-and-shell.md", "python")[0], namespace)
    assert namespace["result"].witness is not None


def test_example_templates_render(tmp_path):
    spec = load_spec(REPOSITORY / "problem_specs/knapsack.yaml")
    for number, template in enumerate(extract_doc_examples("prompts-and-llms.md", "jinja"), 1):
        (tmp_path / "mine.j2").write_text(template)
        question = PromptTemplates(tmp_path).render_question(
            "mine", name="", title="", description="Pack.", problem=spec.problem
        )
        assert len(question.stages) == number


@pytest.mark.parametrize("page", PAGES)
def test_documented_settings_commands_and_links_are_valid(page, tmp_path):
    for example in extract_doc_examples(page, "toml"):
        load_settings(tomllib.loads(example)["tool"]["optfidelity"], {}, root=tmp_path, working_directory=tmp_path)
    for arguments in extract_commands(page, "optfidelity"):
        build_parser().parse_args([argument for argument in arguments if not argument.startswith("[")])
    assert set(re.findall(r"--fidelity-[a-z-]*[a-z]", read_page(page))) <= set(map(format_option_name, OPTIONS))
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", read_page(page)):
        path = (DOCS / page).parent / target if target else DOCS / page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", item).lower().replace(" ", "-") for item in headings]


def test_every_option_is_documented():
    assert [name for name in map(format_option_name, OPTIONS) if f"`{name}`" not in read_page("running.md")] == []


@pytest.fixture
def shell_environment(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for role in "AUTHOR", "COMMITTER":
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")


def run_command(command):
    """Return the output of `command`. Its exit status must be 1 if its comment is "fails", and otherwise 0."""
    process = subprocess.run(["bash", "-c", command], capture_output=True, text=True, check=False)
    is_failure_expected = bool(re.search(r"# fails(?! if)", command))
    assert process.returncode == is_failure_expected, command + "\n" + process.stdout + process.stderr
    return process.stdout


def execute_markdown(text):
    """Save the files in `text`, run its commands, and compare their output with each `text` block."""
    output = ""
    for prose, language, code in CODE_BLOCK.findall(text):
        if language == "sh":
            output = "".join(run_command(line) for line in code.splitlines() if not line.startswith(INSTALL_COMMANDS))
        elif language == "text":
            assert code.strip() in output
        else:
            path = Path(re.search(r"as `(\S+)`:\s*$", prose)[1])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(code)


@pytest.mark.usefixtures("shell_environment")
class TestDocumentedCommands:
    def test_readme_reaches_verdict(self, server):
        server.reply = lambda request: Path("sample_answers/right/workshop/formulate.md").read_text()
        execute_markdown(read_page("../README.md"))
        assert [record["llm"] for record in read_records(Path("fidelity-report"))] == ["gpt-6-sol"]

    def test_tutorial_reaches_gate_that_passes_in_fresh_clone(self, monkeypatch):
        execute_markdown(read_page("tutorial.md"))
        execute_markdown(read_page("guides/compare.md").partition(OFFLINE_HEADING)[2])
        run_command("git clone . clone")
        monkeypatch.chdir("clone")
        monkeypatch.setenv("GITHUB_STEP_SUMMARY", "step_summary.md")
        steps = yaml.safe_load(Path(".github/workflows/fidelity.yml").read_text())["jobs"]["gate"]["steps"]
        for step in steps:
            if "run" in step and not step["run"].startswith(INSTALL_COMMANDS):
                run_command(step["run"])
        assert "`baseline` **passed**" in Path("step_summary.md").read_text("utf-8")

    def test_public_benchmark_guide_reports_accuracy(self, server):
        problem = {"id": 1, "Question": "Chairs earn 10 and take 3 of the 18 boards.", "Answer": "60"}
        Path("mamo_complex_lp.jsonl").write_text(json.dumps(problem))
        answer, answer_path = "maximize 10x\nsubject to\n3x <= 18\nx >= 0", Path("answers/mamo_complex_lp_1/cot.md")
        answer_path.parent.mkdir(parents=True)
        answer_path.write_text(answer)
        server.reply = lambda request: answer
        execute_markdown(read_page("guides/public-benchmark.md"))
        assert [record["optimum_correct"] for record in read_records(Path("fidelity-report"))] == [True]

    def test_comparison_guide_exports_tables(self, server):
        server.reply = lambda request: read_example_answer("right", get_problem_name(request))
        execute_markdown(read_page("guides/compare.md").partition(OFFLINE_HEADING)[0])
        assert "gpt-4o" in Path("paper/tables/leaderboard.tex").read_text()

    @pytest.mark.parametrize("guide", ["existing-model", "training-data"])
    def test_offline_guide_prints_documented_output(self, guide):
        execute_markdown(read_page(f"guides/{guide}.md"))
