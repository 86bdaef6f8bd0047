"""The `report` subcommand."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_optfidelity.cli.command import FAILED, OK, CommandResult, add_command
from pytest_optfidelity.util.memory import defer_garbage_collection
from pytest_optfidelity.util.text import format_count

if TYPE_CHECKING:
    from pytest_optfidelity.cli.command import Commands
    from pytest_optfidelity.reporting.analysis.run_analysis import RunAnalysis


def add_commands(commands: Commands) -> None:
    command = add_command(commands, "report", _run_report, "build the report from stored results")
    command.add_argument(
        "results",
        nargs="+",
        type=Path,
        metavar="RESULTS",
        help="a results.jsonl, a metrics.csv or a report directory; several are merged",
    )
    command.add_argument("--out", type=Path, required=True, metavar="DIR", help="the output directory")
    command.add_argument("--baseline", type=Path, metavar="PATH", help="a baseline or earlier results to compare with")
    command.add_argument("--tables", action="store_true", help="also write each table as CSV, LaTeX and Markdown")


@defer_garbage_collection()
def _run_report(options: Namespace) -> CommandResult:
    from pytest_optfidelity.gates.gate import BASELINE_GATE
    from pytest_optfidelity.records.record import Outcome
    from pytest_optfidelity.reporting.report_directory import PAGE_FILE, write_files, write_report
    from pytest_optfidelity.reporting.report_input import load_report_input
    from pytest_optfidelity.reporting.table_export import export_tables

    source = load_report_input(options.results, options.baseline)
    protected_files = source.find_protected_files(options.out)
    analysis = write_report(
        options.out, source.table, source.iterate_lines, source.gates, skipped_files=protected_files
    )
    if options.tables:
        write_files(options.out / "tables", export_tables(analysis))
    lines = [
        *_format_overview(analysis),
        "",
        *(f"note: {note}" for note in source.notes),
        f"Wrote {options.out / PAGE_FILE}" + f" and the tables in {options.out / 'tables'}" * options.tables,
    ]
    is_failed = any(gate.name == BASELINE_GATE and gate.outcome != Outcome.PASSED for gate in source.gates)
    # Whitespace is collapsed so that a name cannot start a new line.
    return "\n".join(" ".join(line.split()) for line in lines), FAILED if options.baseline and is_failed else OK


def _format_overview(analysis: RunAnalysis) -> Iterator[str]:
    from pytest_optfidelity.reporting.markdown import format_estimate

    yield f"{analysis.headline.status}. {analysis.headline.outcome} {analysis.headline.scope}"
    yield from (f"{gate.name} {gate.outcome}: {gate.message}" for gate in analysis.gates)
    yield ""
    for row in analysis.llm_ranking:
        details = [
            row.pass_rate and f"pass rate {format_estimate(row.pass_rate, '%')}",
            row.optimum_correct and f"optimum correct {row.optimum_correct.rate:.1%}",
            row.score and f"score {format_estimate(row.score)}",
            format_count(row.answer_count, "answer"),
        ]
        yield f"{row.rank}. {row.llm}: {', '.join(filter(None, details))}"
    yield from analysis.caveats
