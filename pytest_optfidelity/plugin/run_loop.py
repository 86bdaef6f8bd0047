"""The hooks of the test loop: preflight, prefetching of requests, and cancellation."""

from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import ExitStack
from importlib import import_module
from itertools import takewhile

import pytest

from pytest_optfidelity.config.settings import Settings
from pytest_optfidelity.llm.client import CachingClient
from pytest_optfidelity.llm.retry import CancellationToken
from pytest_optfidelity.plugin.item import FidelityItem, filter_fidelity_items
from pytest_optfidelity.plugin.options import convert_usage_errors
from pytest_optfidelity.plugin.progress import ProgressDisplay
from pytest_optfidelity.plugin.xdist_queue import WorkerQueue
from pytest_optfidelity.runner.judge_service import JudgeService
from pytest_optfidelity.runner.preflight import estimate_calls, run_preflight
from pytest_optfidelity.runner.request_scheduler import RequestScheduler
from pytest_optfidelity.runner.worker_pool import MIN_PARALLEL_ANSWER_COUNT
from pytest_optfidelity.util.memory import defer_garbage_collection, freeze_existing_objects
from pytest_optfidelity.util.text import escape_control_characters

# pytest serializes a report's extra attributes, so this one reaches pytest-xdist's controller.
RECORDS_ATTRIBUTE = "fidelity_records"
# `--collect-only` solves the references of at most this many specs.
_MAX_LISTED_SPEC_COUNT = 100
# Bounds the memory of answers that wait for their test to run.
_MAX_PREFETCHED_ANSWER_COUNT = 1000
_POLL_INTERVAL_S = 0.25
_INTERRUPT_TIMEOUT_S = 2.0


class RunLoop:
    def __init__(
        self,
        config: pytest.Config,
        settings: Settings,
        clients: Mapping[str, CachingClient],
        cancellation: CancellationToken,
        judge: JudgeService,
        scheduler: RequestScheduler,
    ) -> None:
        self._config, self._settings, self._clients = config, settings, clients
        self._cancellation, self._judge, self._scheduler = cancellation, judge, scheduler
        self._is_worker = hasattr(config, "workerinput")
        # The index in `session.items` of the item that runs, and of the first item that is not prefetched.
        self._current_index = self._prefetch_index = 0
        self._progress = ProgressDisplay(None, 0)
        self._has_only_fidelity_items, self._exit_stack = False, ExitStack()
        # Cleanups run in reverse order, so this one follows that of pytest's garbage collection.
        config.add_cleanup(self._exit_stack.close)
        self._worker_queue = WorkerQueue(config)
        config.pluginmanager.register(self._worker_queue, "optfidelity-queue")

    @pytest.hookimpl(tryfirst=True, specname="pytest_runtestloop")
    def pytest_runtestloop_preflight(self, session: pytest.Session) -> bool | None:
        # The selection is final here, and output is not captured, so a download's progress bar is visible.
        get_option, tests = self._config.getoption, [item.test for item in filter_fidelity_items(session.items)]
        if not tests or (session.testsfailed and not (self._is_worker or get_option("continue_on_collection_errors"))):
            return None
        with convert_usage_errors():
            if self._settings.dry_run:
                self._write_lines(estimate_calls(tests, self._settings, self._clients))
                return True
            if not (get_option("collectonly") or get_option("setuponly", False)):
                answer_count = len(tests) * self._settings.samples
                self._judge.is_parallel = not self._is_worker and answer_count >= MIN_PARALLEL_ANSWER_COUNT
                self._progress = ProgressDisplay(None if self._is_worker else self._get_terminal(), answer_count)
                with defer_garbage_collection():
                    self._scheduler.recorded_llms = run_preflight(tests, self._settings, self._clients, self._judge)
                self._has_only_fidelity_items = len(tests) == len(session.items)
            elif len(specs := dict.fromkeys(test.spec for test in tests)) <= _MAX_LISTED_SPEC_COUNT:
                self._judge.submit_references(specs)()
            else:
                self._write_lines(["the references were not solved; `optfidelity check` solves them"])
        return None

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        timeout = self._settings.request_timeout
        try:
            result = yield
            # This frees the workers' memory before the report is built.
            self._judge.stop_workers()
            return result
        except KeyboardInterrupt as interrupt:
            if not isinstance(interrupt, session.Interrupted):
                timeout = _INTERRUPT_TIMEOUT_S
            raise
        finally:
            self._cancellation.cancel("the run has stopped")
            self._scheduler.unload_model()
            # Remote requests in flight are billed regardless, so their answers are recorded.
            self._cancellation.wait_until_idle(timeout)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> Generator[None, object, object]:
        if isinstance(item, FidelityItem) and not self._config.getoption("setuponly", False):
            for prefetched in (item, *self._select_prefetched_items(item.session, nextitem)):
                if not any(marker.name in ("skip", "skipif") for marker in prefetched.iter_markers()):
                    self._scheduler.start_test(prefetched.test)
            # The wait is here because output is captured during the test.
            while not self._scheduler.wait_for_test(item.test, _POLL_INTERVAL_S):
                # The report needs pandas. Importing it while idle saves time, but adds to a large run's peak memory.
                if len(item.session.items) <= _MAX_PREFETCHED_ANSWER_COUNT:
                    import_module("pytest_optfidelity.reporting.report_directory")
                self._progress.display_progress(self._scheduler.completed_count)
            self._progress.clear_line()
        self._current_index += 1
        return (yield)

    # This wrapper is outermost, so that it sees the outcome after pytest has applied the xfail marker.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, FidelityItem) and (records := item.pop_records(report)):
            setattr(report, RECORDS_ATTRIBUTE, records)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_unconfigure(self) -> None:
        """Skip pytest's final garbage collection, which only reports the resource leaks of ordinary tests."""
        if self._has_only_fidelity_items:
            self._exit_stack.enter_context(freeze_existing_objects())

    def _select_prefetched_items(self, session: pytest.Session, nextitem: pytest.Item | None) -> Sequence[FidelityItem]:
        """Return the items of `session` from `nextitem` on that will run even if every remaining test fails.

        The selection ends at the first non-fidelity test, whose mocks could otherwise intercept the requests.
        """
        max_failures = 1 if self._config.getoption("stepwise", False) else self._config.getoption("maxfail")
        window = max(_MAX_PREFETCHED_ANSWER_COUNT // self._settings.samples, 2)
        if self._is_worker:
            # A worker does not know the failures of other workers.
            if max_failures or nextitem is None:
                return []
            items = _take_fidelity_items([nextitem, *self._worker_queue.list_items(session)][:window])
            return [item for item in items if not self._scheduler.is_started(item.test)]
        end = self._current_index + (min(window, max_failures - session.testsfailed) if max_failures else window)
        start = max(self._prefetch_index, self._current_index)
        items = _take_fidelity_items(session.items[start:end])
        self._prefetch_index = start + len(items)
        return items

    def _get_terminal(self) -> pytest.TerminalReporter | None:
        return self._config.pluginmanager.get_plugin("terminalreporter")

    def _write_lines(self, lines: Iterable[str]) -> None:
        if terminal := self._get_terminal():
            for line in lines:
                terminal.write_line(escape_control_characters(f"optfidelity: {line}"))


def _take_fidelity_items(items: Iterable[pytest.Item]) -> list[FidelityItem]:
    """Return the `items` before the first ordinary test."""
    return filter_fidelity_items(takewhile(lambda item: isinstance(item, FidelityItem), items))
