"""Builds the JSON data that report.html parses on load. It excludes the records, which are loaded on demand."""

from collections import Counter
from typing import Any

from pandas import DataFrame

from pytest_optfidelity.reporting.analysis.correlation import INFLUENCE_THRESHOLD
from pytest_optfidelity.reporting.analysis.faults import classify_optima, list_faults
from pytest_optfidelity.reporting.analysis.problems import get_radar_axes
from pytest_optfidelity.reporting.analysis.run_analysis import RunAnalysis
from pytest_optfidelity.reporting.analysis.scores import UNATTRIBUTED_STATES, AnswerState
from pytest_optfidelity.reporting.analysis.table import TEST_COLUMNS, convert_to_json_rows

CONFIGURATION_COLUMNS = ["llm", "model", "parameters", "judging", "optfidelity_version"]


def build_page_data(analysis: RunAnalysis) -> dict[str, Any]:
    scored, optima = analysis.scored, classify_optima(analysis.scored)
    answers = scored.answers[[*TEST_COLUMNS, "state", "accepted"]].assign(
        sample=scored.table["sample"], correct_optimum=optima["correct_optimum"], wrong_model=optima["wrong_model"]
    )
    columns = answers.to_numpy().tolist(), map(list, list_faults(scored)), convert_to_json_rows(scored.values)
    return {
        **{name: value for name, value in vars(analysis).items() if name != "scored"},
        "has": {
            "verdicts": scored.has_verdicts,
            "pass_rates": scored.has_pass_rates,
            "scores": bool(scored.quality_metrics),
            "findings": bool(scored.table["faults"].notna().any()),
        },
        "states": list(AnswerState),
        "unattributed_states": UNATTRIBUTED_STATES,
        "metrics": scored.metrics,
        "axes": get_radar_axes(scored),
        "influence_threshold": INFLUENCE_THRESHOLD,
        "answers": list(zip(*columns, strict=True)),
        "configurations": count_configurations(scored.table),
    }


def count_configurations(table: DataFrame) -> list[tuple[Any, ...]]:
    """Return each distinct tuple of `CONFIGURATION_COLUMNS` in `table`, followed by its row count."""
    rows = table.loc[table["error"].isna(), CONFIGURATION_COLUMNS].to_numpy().tolist()
    counts = Counter(
        (llm, model, _format_settings(parameters), _format_settings(judging), version)
        for llm, model, parameters, judging, version in rows
        if version
    )
    return [(*configuration, count) for configuration, count in counts.items()]


def _format_settings(settings: dict[str, Any] | None) -> str:
    """Format `settings` as `name = value` pairs, without the seed, which differs between samples."""
    return ", ".join(
        f"{name} = {value}" for name, value in (settings or {}).items() if value is not None and name != "seed"
    )
