"""Renders summary.md, truncated to the size limit of a GitHub comment."""

import re
from collections.abc import Iterable, Iterator, Sequence

from pytest_optfidelity.gates.gate import BaselineComparison, FamilyChange, ProblemChange
from pytest_optfidelity.reporting.analysis.leaderboard import Estimate, LeaderboardRow
from pytest_optfidelity.reporting.analysis.run_analysis import RunAnalysis
from pytest_optfidelity.reporting.analysis.scores import UNATTRIBUTED_STATES, AnswerState
from pytest_optfidelity.util.text import escape_control_characters, format_count, truncate_text

_MAX_ROW_COUNT, _MAX_CHANGE_COUNT = 10, 6
# A GitHub comment holds 65,536 characters.
_MAX_SUMMARY_LENGTH = 60_000
_MAX_NAME_LENGTH, _MAX_SENTENCE_LENGTH = 120, 400
_STATUS_ICONS = {"passed": "✅", "failed": "❌", "error": "⚠️", "results": "📊"}
# A word that no renderer interprets as markup, a link or a mention.
_PLAIN_WORD = re.compile(r"(?!.*www\.)\(?-?[^\W_]+(?:[-_.,'][^\W_]+)*[%).,;:]*|[=%]", re.IGNORECASE)


def render_summary(analysis: RunAnalysis) -> str:
    headline = analysis.headline
    blocks = [
        f"## {_STATUS_ICONS[headline.status.lower()]} optfidelity: {headline.status}",
        f"{headline.outcome} {headline.scope}",
    ]
    gate_items = [
        f"{_STATUS_ICONS[gate.outcome]} {_format_code(gate.name)} **{gate.outcome}**: {_escape_sentence(gate.message)}"
        for gate in analysis.gates
    ]
    blocks += [*_render_list(gate_items), *analysis.caveats]
    for gate in analysis.gates:
        if gate.comparison:
            blocks += _render_comparison(gate.comparison)
    for render_section in _render_faults, _render_leaderboard, _render_optima, _render_correlations:
        blocks += render_section(analysis)
    text = "\n\n".join(blocks)
    if len(text) > _MAX_SUMMARY_LENGTH:
        text = text[: text.rindex("\n", 0, _MAX_SUMMARY_LENGTH)]
    return text + "\n\nThe full report is in `report.html`.\n"


def format_estimate(estimate: Estimate | None, unit: str = "") -> str:
    if estimate is None:
        return "-"
    return f"{100 * estimate.mean:.1f}{unit} ({100 * estimate.lower:.0f} to {100 * estimate.upper:.0f})"


def format_text_cell(text: str) -> str:
    """Return the complete `text` as a table cell, in a code span if it could be parsed as Markdown."""
    return text if all(map(_PLAIN_WORD.fullmatch, text.split())) else _format_code_cell(text, len(text))


def _format_code_cell(text: str, max_length: int = _MAX_NAME_LENGTH) -> str:
    """Return `text` as a Markdown code span with pipe characters escaped, for use in a table cell."""
    return _format_code(text, max_length).replace("|", r"\|")


def _render_comparison(comparison: BaselineComparison) -> Iterator[str]:
    yield "### Against the baseline"
    p_value = "" if comparison.p_value is None else f" (p = {comparison.p_value:.2g})"
    yield (
        f"Correct answers went from {comparison.before} to {comparison.after}, "
        f"over {format_count(comparison.pairs, 'pair')} of tests{p_value}."
    )
    test_headings = ("problem", "LLM", "prompt")
    for direction, changes in ("worse", comparison.worse), ("better", comparison.better):
        rows = [["**collapsed**" if change.collapsed else direction, *_format_change(change)] for change in changes]
        yield from _render_table(("change", *test_headings, "correct before", "correct now"), rows, _MAX_CHANGE_COUNT)
    for direction, families in ("worse", comparison.worse_families), ("better", comparison.better_families):
        rows = [[direction, _format_code_cell(change.component), *_format_change(change)] for change in families]
        yield from _render_table(
            ("change", "family", *test_headings, "wrong before", "wrong now"), rows, _MAX_CHANGE_COUNT
        )
    yield from _render_list([f"Note: {_escape_sentence(note)}" for note in comparison.notes])


def _format_change(change: ProblemChange | FamilyChange) -> list[str]:
    return [*map(_format_code_cell, (change.problem, change.llm, change.prompt)), str(change.before), str(change.after)]


def _render_faults(analysis: RunAnalysis) -> Iterator[str]:
    if analysis.faults:
        yield "### Most frequent faults"
    rows = [
        [
            f"{fault.answer_count:,}",
            fault.kind + f" {_format_code_cell(fault.component)}" * (fault.component not in ("", fault.kind)),
            _format_code_cell(fault.problems[0]) + f" and {len(fault.problems) - 1} more" * (len(fault.problems) > 1),
            _format_code_cell(fault.example, _MAX_NAME_LENGTH),
        ]
        for fault in analysis.faults
    ]
    yield from _render_table(("answers", "fault", "in", "example"), rows)


def _render_leaderboard(analysis: RunAnalysis) -> Iterator[str]:
    yield "### Leaderboard"
    has_several_prompts = len(analysis.pair_ranking) > len(analysis.llm_ranking)
    for ranking in (analysis.llm_ranking, analysis.pair_ranking)[: 1 + has_several_prompts]:
        rows = [_format_leaderboard_row(row, analysis) for row in ranking]
        yield from _render_table(rows[0], [row.values() for row in rows])
    yield (
        "Brackets hold 95% confidence intervals. The score, from 0 to 100, averages the precisions, recalls, gap and "
        "RMSEs. An answer that has no value for one gets 0 for it."
    )


def _format_leaderboard_row(row: LeaderboardRow, analysis: RunAnalysis) -> dict[str, str]:
    scored, k = analysis.scored, analysis.min_sample_count
    has_optima = any(other.optimum_correct for other in analysis.llm_ranking)
    has_unattributed = any(
        state in other.state_counts for other in analysis.llm_ranking for state in UNATTRIBUTED_STATES
    )
    attributed_states = [state for state in AnswerState if state not in UNATTRIBUTED_STATES]
    cells = {
        "rank": str(row.rank),
        "LLM": _format_code_cell(row.llm),
        "prompt": row.prompt is not None and _format_code_cell(row.prompt),
        "pass rate": scored.has_pass_rates and format_estimate(row.pass_rate, "%"),
        "optimum correct": has_optima and (f"{row.optimum_correct.rate:.1%}" if row.optimum_correct else "-"),
        f"pass@{k}": scored.has_pass_rates and k > 1 and ("-" if row.pass_at_k is None else f"{row.pass_at_k:.0%}"),
        "score": bool(scored.quality_metrics) and format_estimate(row.score),
        "answers": f"{row.answer_count:,}",
        "missing a value": not scored.has_verdicts and f"{row.incomplete_count:,}",
        "verdicts": scored.has_verdicts and _format_state_counts(row, attributed_states),
        "not the LLM's fault": has_unattributed and _format_state_counts(row, UNATTRIBUTED_STATES),
    }
    return {heading: cell for heading, cell in cells.items() if isinstance(cell, str)}


def _format_state_counts(row: LeaderboardRow, states: Iterable[AnswerState]) -> str:
    return ", ".join(f"{row.state_counts[state]:,} {state}" for state in states if state in row.state_counts) or "-"


def _render_optima(analysis: RunAnalysis) -> Iterator[str]:
    if wrong_count := sum(counts.wrong_model_count for counts in analysis.optima):
        fault = "is wrong" if analysis.scored.has_verdicts else "has a constraint recall below 1 or an RMSE above 0"
        answers = format_count(sum(counts.correct_optimum_count for counts in analysis.optima), "answer")
        subset = f"{wrong_count:,} of {answers} with the right optimum"
        yield f"**Right optimum, wrong model:** in {subset}, the model {fault}."


def _render_correlations(analysis: RunAnalysis) -> Iterator[str]:
    sensitive = [item for item in analysis.correlations if item.influential_row is not None]
    if strongest := max(sensitive, key=lambda item: abs(item.pearson or 0), default=None):
        without = "undefined" if strongest.pearson_without is None else f"{strongest.pearson_without:.2f}"
        metrics = f"{_format_code(strongest.first)} with {_format_code(strongest.second)}"
        yield (
            f"**Correlations that depend on one outlier:** {len(sensitive)}. The strongest is {metrics}: "
            f"Pearson {strongest.pearson:.2f} over {strongest.row_count:,} rows, "
            f"and {without} without that outlier (Spearman {strongest.spearman:.2f})."
        )


def _render_table(
    headings: Iterable[str], rows: Sequence[Iterable[str]], max_count: int = _MAX_ROW_COUNT
) -> Iterator[str]:
    if rows:
        headings = list(headings)
        yield "\n".join(f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows[:max_count]))
    if len(rows) > max_count:
        yield f"And {len(rows) - max_count:,} more."


def _render_list(items: Sequence[str]) -> Iterator[str]:
    if items:
        yield "\n".join(f"- {item}" for item in items[:_MAX_ROW_COUNT])
    if len(items) > _MAX_ROW_COUNT:
        yield f"And {len(items) - _MAX_ROW_COUNT:,} more."


def _collapse_whitespace(text: str, max_length: int) -> str:
    return truncate_text(escape_control_characters(" ".join(text.split())), max_length)


def _format_code(text: str, max_length: int = _MAX_NAME_LENGTH) -> str:
    """Return `text` as a single-line Markdown code span, truncated to `max_length` characters."""
    line = _collapse_whitespace(text, max_length)
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    padding = " " * ("`" in line)
    return line and fence + padding + line + padding + fence


def _escape_sentence(sentence: str) -> str:
    """Wrap each word of `sentence` that could be parsed as Markdown in a code span."""
    words = re.findall(r"`([^`]+)`([.,;:]?)(?= |$)|(\S+)", _collapse_whitespace(sentence, _MAX_SENTENCE_LENGTH))
    return " ".join(
        word if _PLAIN_WORD.fullmatch(word) else _format_code(quoted or word, _MAX_SENTENCE_LENGTH) + punctuation
        for quoted, punctuation, word in words
    )
