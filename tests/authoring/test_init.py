import json
import tomllib

import jsonschema
import pytest
import yaml

from pytest_optfidelity.authoring.json_schema import generate_spec_schema
from pytest_optfidelity.authoring.scaffold import SCHEMA_PATH, STARTER_DIRECTORY
from pytest_optfidelity.cli import main
from tests.support.project import REPOSITORY

SPECS = [*sorted((REPOSITORY / "problem_specs").glob("*.yaml")), STARTER_DIRECTORY / "problem_specs/workshop.yaml"]


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_init_creates_runnable_nested_project(pytester, monkeypatch, capsys):
    pytester.makeini("[pytest]")
    assert main(["init", "new"]) == 0
    assert "pytest --llm=gpt-6-sol" in capsys.readouterr().out
    monkeypatch.chdir("new")
    assert main(["check"]) == 0
    pytester.runpytest_subprocess().assert_outcomes(passed=1)
    wrong = pytester.runpytest_subprocess("--llm=answers:sample_answers/wrong")
    wrong.assert_outcomes(failed=1)
    assert "missing [demand]" in wrong.stdout.str()


def test_initialized_project_queries_llm(pytester, server):
    main(["init"])
    server.reply = lambda request: (STARTER_DIRECTORY / "sample_answers/right/workshop/formulate.md").read_text("utf-8")
    pytester.runpytest_subprocess("--llm=gpt-6-sol").assert_outcomes(passed=1)


def test_init_appends_to_existing_pyproject(pytester):
    before = b'\xef\xbb\xbf[project]\r\nname = "mine"'
    (pytester.path / "pyproject.toml").write_bytes(before)
    main(["init"])
    after = (pytester.path / "pyproject.toml").read_bytes()
    assert after.startswith(before)
    assert after.count(b"\n") == after.count(b"\r\n")
    assert tomllib.loads(after.decode("utf-8-sig"))["tool"]["optfidelity"]["prompt"] == "formulate"


def test_existing_files_are_not_overwritten(tmp_path):
    main(["init", str(tmp_path)])
    for path in read_files(tmp_path):
        path.write_text("[tool.optfidelity]\n")
    before = read_files(tmp_path)
    assert main(["init", str(tmp_path)]) == 0
    assert read_files(tmp_path) == before


def test_printed_command_runs_with_existing_settings(pytester, capsys):
    pytester.makepyprojecttoml('[tool.optfidelity]\nspecs = "cases"\ntemplates = "asks"')
    main(["init"])
    command = capsys.readouterr().out.partition("Next:")[2].partition("#")[0].split()
    pytester.runpytest_subprocess(*command[1:]).assert_outcomes(passed=1)


def test_init_adds_only_schema_to_project_with_specs(tmp_path):
    (tmp_path / "problem_specs").mkdir()
    (tmp_path / "problem_specs/mine.yaml").touch()
    main(["init", str(tmp_path)])
    assert sorted(path.name for path in read_files(tmp_path)) == ["mine.yaml", "spec.schema.json"]


@pytest.mark.parametrize("text", ["tool = {black = {}}", "[broken"])
def test_init_leaves_invalid_pyproject_unchanged(tmp_path, text):
    (tmp_path / "pyproject.toml").write_text(text)
    assert main(["init", str(tmp_path)]) == 2
    assert read_files(tmp_path) == {tmp_path / "pyproject.toml": text.encode()}


def test_shipped_schema_matches_generated_schema():
    assert json.loads(SCHEMA_PATH.read_text("utf-8")) == json.loads(generate_spec_schema()), (
        f"run: optfidelity schema > {SCHEMA_PATH}"
    )


def test_schema_accepts_shipped_specs_and_rejects_invalid_keys():
    validator = jsonschema.Draft202012Validator(json.loads(SCHEMA_PATH.read_text("utf-8")))
    validator.check_schema(validator.schema)
    specs = [yaml.safe_load(path.read_text("utf-8")) for path in SPECS]
    assert [error.message for spec in specs for error in validator.iter_errors(spec)] == []
    for wrong in {"constriants": {}}, {"variables": {"x": {"domain": "whole"}}}, {"difficulty": "tough"}:
        assert not validator.is_valid(specs[0] | wrong)
