"""Finalizes a run: evaluates the gates, writes the report, and prints the terminal summary."""

from collections.abc import Generator
from typing import Literal

import pytest

from pytest_optfidelity.config.settings import Settings
from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.gates.gate import RUN_STOPPED_MESSAGE, Gate
from pytest_optfidelity.llm.budget import format_usage
from pytest_optfidelity.plugin.item import GATED_XFAIL_REASON
from pytest_optfidelity.plugin.record_collector import RecordCollector
from pytest_optfidelity.plugin.xdist_transport import XdistTransport
from pytest_optfidelity.records.record import Outcome
from pytest_optfidelity.reporting.gate_text import format_gate
from pytest_optfidelity.runner.gate_runner import GateRunner
from pytest_optfidelity.util.memory import defer_garbage_collection
from pytest_optfidelity.util.text import escape_control_characters

_GATE_NODE_PREFIX = "optfidelity"
_MAX_EXPLAINED_REGRESSION_COUNT = 3
_Phase = Literal["setup", "call", "teardown"]
# pytest reports a failure in setup as an error.
_FAILING_PHASES: dict[Outcome, _Phase] = {Outcome.FAILED: "call", Outcome.ERROR: "setup"}


class RunReporter:
    def __init__(
        self,
        settings: Settings,
        collector: RecordCollector,
        gate_runner: GateRunner,
        transport: XdistTransport,
    ) -> None:
        self._settings, self._collector = settings, collector
        self._gate_runner, self._transport = gate_runner, transport
        self._gates: list[Gate] = []
        self._page_path = ""

    # This runs inside the terminal's wrapper, which ends the progress line.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        is_complete = False
        try:
            result = yield
            is_complete = True
        finally:
            with defer_garbage_collection():
                self._finish_run(session.config, is_complete)
            for gate in self._gates:
                _report_as_test(gate, session)
        return result

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Remove the empty setup and teardown reports, which pytest would otherwise scan once per failure."""
        terminal = session.config.pluginmanager.get_plugin("terminalreporter")
        if terminal and self._collector.store and session.config.getoption("durations") is None:
            node_ids, reports = self._collector.node_ids, terminal.stats.get("", [])
            reports[:] = [report for report in reports if report.sections or report.nodeid not in node_ids]

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if not self._collector.store:
            return
        from pytest_optfidelity.reporting.terminal import render_tables

        terminal = terminalreporter
        self._print_expected_failures(terminal)
        terminal.section("optfidelity")
        records, is_verbose = self._collector.store.get_records(), terminal.config.get_verbosity() > 0
        terminal.write_line(render_tables(records, use_color=terminal.hasmarkup, list_all_tests=is_verbose))
        for gate in self._gates:
            # pytest has already printed the details of a gate that did not pass.
            text = format_gate(gate) if gate.outcome == Outcome.PASSED else escape_control_characters(gate.message)
            terminal.write_line(f"{gate.name} {gate.outcome}: {text}", red=gate.outcome != Outcome.PASSED)
        for line in format_usage(self._transport.get_usage()):
            terminal.write_line(line)
        if self._page_path:
            terminal.write_line(escape_control_characters(f"report: {self._page_path}"))

    def _finish_run(self, config: pytest.Config, is_complete: bool) -> None:
        settings, store, get_option = self._settings, self._collector.store, config.getoption
        if not store:
            is_listing = settings.dry_run or get_option("collectonly") or get_option("setuponly", False)
            # Without a fidelity option, a run of ordinary tests is exempt from the gates of pyproject.toml.
            if is_complete and settings.cli_options and not is_listing:
                self._gates = self._gate_runner.evaluate_gates([])
            return
        is_partial = len(store) < self._collector.project_test_count * settings.samples
        if is_partial and (get_option("lf", False) or get_option("stepwise", False)):
            store.set_flag("rerun")
        if not is_complete:
            store.set_flag("run_stopped")
        self._gates = self._gate_runner.evaluate_gates(store.get_records())
        if storage_error := self._transport.get_storage_error():
            self._gates.append(Gate("recording", Outcome.ERROR, storage_error))
        self._write_report(self._gates or ([] if is_complete else [Gate("run", Outcome.ERROR, RUN_STOPPED_MESSAGE)]))

    def _write_report(self, gates: list[Gate]) -> None:
        from pytest_optfidelity.reporting.report_directory import PAGE_FILE, write_run_report

        directory = self._settings.resolve_path("report")
        try:
            write_run_report(directory, self._collector.store, gates)
            self._page_path = str(directory / PAGE_FILE)
        except SetupError as error:
            self._gates.append(Gate("report", Outcome.ERROR, str(error)))

    def _print_expected_failures(self, terminal: pytest.TerminalReporter) -> None:
        """Print the user's expected failures, and the largest regressions. pytest prints these only with --xfail-tb."""
        comparisons = [gate.comparison for gate in self._gates if gate.comparison and gate.outcome == Outcome.FAILED]
        changes = [change for item in comparisons for change in item.worse[:_MAX_EXPLAINED_REGRESSION_COUNT]]
        regressed_ids = {(change.problem, change.llm, change.prompt) for change in changes}
        reports = [
            report
            for test_id, report in self._collector.xfail_reports.items()
            if report.wasxfail != GATED_XFAIL_REASON or test_id in regressed_ids
        ]
        if reports and not terminal.config.getoption("xfail_tb"):
            terminal.section("wrong answers" if self._settings.baseline else "expected failures")
            for report in reports:
                terminal.write_sep("_", report.head_line, yellow=True)
                terminal.write_line(report.longreprtext)


def _report_as_test(gate: Gate, session: pytest.Session) -> None:
    """Log `gate` as a test, so that the terminal, JUnit XML and the exit code all include it."""
    nodeid, location = f"{_GATE_NODE_PREFIX}::{gate.name}", (_GATE_NODE_PREFIX, None, gate.name)
    hook, failing_phase = session.config.hook, _FAILING_PHASES.get(gate.outcome)
    phases: list[_Phase] = ["setup", "teardown"] if failing_phase == "setup" else ["setup", "call", "teardown"]
    session.testscollected += 1
    hook.pytest_runtest_logstart(nodeid=nodeid, location=location)
    for phase in phases:
        details = format_gate(gate) if phase == failing_phase else None
        report = pytest.TestReport(nodeid, location, {}, "failed" if details else "passed", details, phase)
        hook.pytest_runtest_logreport(report=report)
    hook.pytest_runtest_logfinish(nodeid=nodeid, location=location)
