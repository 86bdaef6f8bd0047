"""Locators and actions for the tests of report.html."""

from playwright.sync_api import expect


def locate_rows(page, table):
    return page.get_by_role("table", name=table, exact=True).locator("tbody tr")


def expect_answer_count(page, count, total=120):
    expect(page.get_by_role("status")).to_have_text(f"{count} of {total} answers")


def download_text(page, label):
    with page.expect_download() as download:
        page.get_by_label(label, exact=True).click()
    return download.value.path().read_text("utf-8")


def open_first_answer(page):
    """Click the first row of the answer list, and return the locator of the dialog."""
    locate_rows(page, "answers").locator("a").first.click()
    return page.get_by_role("dialog")
