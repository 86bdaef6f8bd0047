"""Exports the tables of the report's page as CSV, LaTeX and Markdown."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from pandas import DataFrame

from pytest_optfidelity.gates.gate import FamilyChange, ProblemChange
from pytest_optfidelity.reporting.analysis.leaderboard import LeaderboardRow
from pytest_optfidelity.reporting.analysis.run_analysis import RunAnalysis
from pytest_optfidelity.reporting.analysis.scores import AnswerState
from pytest_optfidelity.reporting.analysis.table import TEST_COLUMNS
from pytest_optfidelity.reporting.csv_writer import format_csv
from pytest_optfidelity.reporting.html.page_data import CONFIGURATION_COLUMNS, count_configurations
from pytest_optfidelity.reporting.markdown import format_text_cell
from pytest_optfidelity.util.text import escape_control_characters

_Row = dict[str, Any]
# After a line break, LaTeX reads a bracket or an asterisk as an argument of the break.
_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"[": "{[}", "*": "{*}", "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def export_tables(analysis: RunAnalysis) -> dict[str, Iterable[str]]:
    """Return the content of each file, by name. An empty table has no files."""
    formatters = {"csv": format_csv, "tex": _format_latex, "md": _format_markdown}
    return {
        f"{name}.{extension}": [format_table(DataFrame(rows, dtype=object).dropna(axis=1, how="all"))]
        for name, rows in _build_tables(analysis).items()
        if rows
        for extension, format_table in formatters.items()
    }


def _build_tables(analysis: RunAnalysis) -> dict[str, list[Any]]:
    scored, problems, k = analysis.scored, analysis.problems, analysis.min_sample_count
    states = [state for state in AnswerState if scored.has_verdicts and scored.answers["state"].eq(state).any()]
    comparisons = [gate.comparison for gate in analysis.gates if gate.comparison]
    answers = scored.answers[TEST_COLUMNS].join(
        [scored.table[["sample", "accepted", "optimum_correct"]], scored.answers["state"], scored.values]
    )
    return {
        "leaderboard": [_flatten_ranking(row, k, states) for row in analysis.llm_ranking],
        "leaderboard_by_prompt": [_flatten_ranking(row, k, states) for row in analysis.pair_ranking],
        "changed_problems": [_flatten_change(change) for item in comparisons for change in (*item.worse, *item.better)],
        "changed_families": [
            _flatten_change(change) for item in comparisons for change in (*item.worse_families, *item.better_families)
        ],
        "best": [
            {"problem": problem.name}
            | {key: ", ".join(map(" with ".join, best.names)) for key, best in problem.best.items()}
            for problem in problems
        ],
        "means": [
            {"problem": problem.name, **dict(zip(row._fields[:-2], row, strict=False))}
            | dict(zip(scored.metrics, row.means, strict=True))
            for problem in problems
            for row in problem.means
        ],
        "prompt_heatmap": [
            {"problem": problem.name} | {f"prompt {cell.prompt}": cell.value for cell in problem.heatmap}
            for problem in problems
        ],
        "correlations": [asdict(item) for item in analysis.correlations if item.pearson is not None],
        "faults": [asdict(fault) | {"problems": " ".join(fault.problems)} for fault in analysis.faults],
        "families": [
            {"problem": family.problem, "family": family.component, "llm": llm, **counts._asdict()}
            for family in analysis.families
            for llm, counts in family.counts_by_llm.items()
        ],
        "optima": list(map(asdict, analysis.optima)),
        "answers": answers.to_dict("records"),
        "setup": [
            dict(zip((*CONFIGURATION_COLUMNS, "answer_count"), row, strict=True))
            for row in count_configurations(scored.table)
        ],
    }


def _flatten_ranking(row: LeaderboardRow, k: int, states: list[AnswerState]) -> _Row:
    cells: _Row = {"rank": row.rank, "llm": row.llm, "prompt": row.prompt}
    for name, estimate in ("pass_rate", row.pass_rate), ("score", row.score):
        cells |= zip((name, f"{name}_lower", f"{name}_upper"), estimate or [None] * 3, strict=True)
    optimum_rate = row.optimum_correct.rate if row.optimum_correct else None
    cells |= {"optimum_correct": optimum_rate, f"pass_at_{k}": row.pass_at_k, "answer_count": row.answer_count}
    return cells | {state.replace(" ", "_"): row.state_counts.get(state, 0) for state in states}


def _flatten_change(change: ProblemChange | FamilyChange) -> _Row:
    return asdict(change) | {"before": str(change.before), "after": str(change.after)}


def _format_cell(value: object) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, float):
        return f"{value:.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"
    return escape_control_characters(" ".join(str(value).split()))


def _format_cells(table: DataFrame) -> tuple[DataFrame, list[bool]]:
    """Return `table` as single-line strings, and whether each column is numeric."""
    is_numeric = [not any(isinstance(value, str) for value in table[name]) for name in table]
    return table.map(_format_cell).rename(columns=_format_cell), is_numeric


def _format_latex(table: DataFrame) -> str:
    """Return `table` as a `tabular` environment, which needs the booktabs package."""
    cells, is_numeric = _format_cells(table)
    header, *rows = (
        " & ".join(cell.translate(_LATEX_ESCAPES) for cell in row) + r" \\"
        for row in (cells.columns, *cells.to_numpy())
    )
    alignment = "".join("r" if flag else "l" for flag in is_numeric)
    lines = rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"
    return "\n".join(lines) + "\n\\end{tabular}\n"


def _format_markdown(table: DataFrame) -> str:
    cells, is_numeric = _format_cells(table)
    header, *rows = ([format_text_cell(cell) for cell in row] for row in (cells.columns, *cells.to_numpy()))
    separator = ["---:" if flag else "---" for flag in is_numeric]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, separator, *rows))
