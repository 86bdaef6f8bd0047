from dataclasses import fields
from pathlib import Path

import pytest

from pytest_optfidelity.config.options import OPTIONS, TABLE_ONLY_SETTINGS, read_project_table
from pytest_optfidelity.config.settings import Settings, load_settings
from pytest_optfidelity.config.terms import Terms
from pytest_optfidelity.errors import SetupError


def load_test_settings(table, cli_options, root=Path("project")):
    return load_settings({"llm": "gpt-5", **table}, cli_options, root=root, working_directory=root / "sub")


def test_every_setting_is_option_or_table_only_key():
    assert {*OPTIONS, *TABLE_ONLY_SETTINGS} == (
        {item.name for item in fields(Settings)} | Terms.model_fields.keys()
    ) - {"terms", "root", "working_directory", "project_table", "cli_options"}


def test_cli_option_overrides_setting_and_resolves_from_working_directory(tmp_path):
    settings = load_test_settings(
        {"time_limit": 5, "templates": "mine"}, {"time_limit": "2.5", "report": "out"}, tmp_path
    )
    assert (settings.llm, settings.time_limit) == (("gpt-5",), 2.5)
    assert settings.resolve_path("templates") == tmp_path / "mine"
    assert settings.resolve_path("report") == tmp_path / "sub/out"


@pytest.mark.parametrize(
    ("table", "cli_options", "message"),
    [
        ({"thresholds": {"cons_recal": {"min": 1}}}, {}, "thresholds.cons_recal: unknown metric `cons_recal`"),
        ({"thresholds": {"cons_recall": {"least": 1}}}, {}, "cons_recall.least: unknown key"),
        ({"xfail": [{"problems": "diet"}]}, {}, "xfail.0.problems: unknown key"),
        ({"aliases": {"a": {"model": "m", "api_key_env": "sk-secret"}}}, {}, r"api_key_env: (?!.*secret)"),
        ({"suite": {"recall": {"min": 1}}}, {}, "suite.recall: unknown metric `recall`"),
        ({"overrides": [{"thresholds": {"gap": {"max": 1}}}]}, {}, "overrides.0.thresholds.gap: unknown metric"),
        ({"verdict": "right"}, {}, "verdict.0: .*'equivalent', 'proved'"),
        ({"verdict": ["equivalent", "any"]}, {}, "verdict: .*mutually exclusive"),
        ({"pass_rate": 80}, {}, "pass_rate: .*less than or equal to 1"),
        ({}, {"replay": True, "refresh": True}, "mutually exclusive"),
        ({}, {"update_baseline": True}, "requires --fidelity-baseline"),
        ({}, {"solver": "cplex"}, "--fidelity-solver: .*'ortools' or 'gurobi'"),
        ({}, {"time_limit": "0"}, "--fidelity-time-limit: .*greater than 0"),
        ({"prompt": []}, {}, "prompt: .*at least 1 item"),
        ({}, {"samples": "0"}, "--fidelity-samples: .*greater than or equal to 1"),
        ({}, {"prompt": [""]}, "--fidelity-prompt: "),
    ],
)
def test_invalid_setting_error_includes_key(table, cli_options, message):
    with pytest.raises(SetupError, match=message):
        load_test_settings(table, cli_options)


def test_unknown_setting_is_rejected(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.optfidelity]\nllms = ["gpt-5"]')
    with pytest.raises(SetupError, match="unknown setting `llms`"):
        read_project_table(tmp_path)
