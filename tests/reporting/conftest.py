"""Fixtures for report.html. Each test also fails on a console message, a dialog or a network request."""

import pytest

from tests.support.browser import CHROMIUM, launch_chromium
from tests.support.simulated_runs import (
    simulate_run,
    write_records_report,
)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not on PATH")
    with launch_chromium() as instance:
        yield instance


@pytest.fixture
def open_page(browser, tmp_path):
    unexpected_events, pages = [], []

    def open_page(records=None, gates=(), directory=tmp_path, **options):
        if records:
            write_records_report(directory, records, gates)
        url = (directory / "report.html").as_uri()
        page = browser.new_page(**options)
        pages.append(page)
        page.set_default_timeout(15_000)
        for event in "console", "pageerror", "dialog":
            page.on(event, lambda event_value: unexpected_events.append(str(event_value)))
        page.on("request", lambda request: request.url == url or unexpected_events.append(request.url))
        page.goto(url)
        return page

    yield open_page
    for page in pages:
        page.context.close()
    assert unexpected_events == []


@pytest.fixture(scope="session")
def records():
    return simulate_run(problems=["diet", "knapsack"])


@pytest.fixture(scope="module")
def stored_records(records):
    return [record.to_dict() for record in records]
