"""Collects the records from test reports, the only data that the pytest-xdist controller receives."""

from collections.abc import Iterable

import pytest

from pytest_optfidelity.plugin.item import format_title
from pytest_optfidelity.plugin.run_loop import RECORDS_ATTRIBUTE
from pytest_optfidelity.records.record import Outcome, Record, TestId
from pytest_optfidelity.records.record_store import RecordStore


class RecordCollector:
    def __init__(self, test_ids: Iterable[TestId], sample_count: int) -> None:
        self.store = RecordStore()
        self.node_ids: set[str] = set()
        self.xfail_reports: dict[TestId, pytest.TestReport] = {}
        self._test_ids_by_title = {format_title(test_id): test_id for test_id in test_ids}
        self._sample_count = sample_count
        # The tests that have started and have no records yet, by node id.
        self._running_tests: dict[str, TestId] = {}

    @property
    def project_test_count(self) -> int:
        return len(self._test_ids_by_title)

    def pytest_runtest_logstart(self, nodeid: str, location: tuple[str, int | None, str]) -> None:
        if test_id := self._test_ids_by_title.get(location[2]):
            self._running_tests[nodeid] = test_id

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # The attribute is removed because pytest keeps every report until the session ends.
        records: list[Record] = vars(report).pop(RECORDS_ATTRIBUTE, [])
        test_id = self._running_tests.pop(report.nodeid, None) if records or report.failed else None
        if test_id and not records:
            # The test's worker crashed, and its samples must still be counted.
            records = [Record(*test_id, sample=index, error=report.longreprtext) for index in range(self._sample_count)]
        for record in records:
            self.store.add_record(record)
            self.node_ids.add(report.nodeid)
        if records and records[0].test_outcome == Outcome.XFAILED:
            self.xfail_reports[records[0].test_id] = report
