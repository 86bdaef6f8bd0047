"""Tests the links, the browser history and the keyboard focus of report.html."""

import re

from playwright.sync_api import expect

from tests.support.page_helpers import expect_answer_count, locate_rows, open_first_answer
from tests.support.record_builders import build_record


def test_cells_link_to_their_answers(open_page, records, stored_records):
    page = open_page(records)
    with_values = [record for record in stored_records if record["metrics"]["cons_recall"] is not None]
    wrong_models = [
        record
        for record in stored_records
        if record["verdict"] == "different" and record["metrics"]["optimality_gap"] == 0
    ]
    cells = [
        (locate_rows(page, "By LLM").locator("a").first, 40),
        (locate_rows(page, "metrics of diet").locator("a").first, 5),
        (page.locator(".radars a .hit").first, 20),
        (page.locator("#prompts svg a").first, 15),
        (page.locator("#correlation svg a").first, len(with_values)),
        (page.locator(".tile", has_text="wrong model"), len(wrong_models)),
        (locate_rows(page, "faults").locator("a").first, locate_rows(page, "faults").locator("a").first.inner_text()),
    ]
    for cell, count in cells:
        cell.click()
        expect_answer_count(page, count)
        expect(page.get_by_role("status")).to_be_in_viewport()
    page.go_back()
    expect_answer_count(page, len(wrong_models))


def test_keyboard_and_back_keep_list_position(open_page, records):
    page = open_page(records)
    page.get_by_label("All problems").select_option("knapsack")
    page.locator("#answers").get_by_role("button", name="Next").click()
    locate_rows(page, "answers").locator("a").first.focus()
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog").locator("header")).to_contain_text("sample 0")
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("dialog").locator("header")).to_contain_text("sample 1")
    page.go_back()
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.locator("#answers .pager")).to_contain_text("21 to 40 of 60")


def test_back_and_forward_undo_and_redo_filter_changes(open_page, records):
    page = open_page(records)
    page.get_by_label("All problems").select_option("diet")
    page.get_by_label("Filter answers").press_sequentially("modular")
    expect_answer_count(page, 15)
    for navigate, expected_count in (page.go_back, 60), (page.go_back, 120), (page.go_forward, 60), (page.reload, 60):
        navigate()
        expect_answer_count(page, expected_count)


def test_closing_dialog_restores_focus_and_leaves_no_history_entry(open_page, records):
    page = open_page(records, viewport={"width": 390, "height": 600})
    leaderboard_link = locate_rows(page, "By LLM").locator("a").first
    leaderboard_link.press("Enter")
    expect(page.locator("#answers h2")).to_be_focused()
    list_url, last_link = page.url, locate_rows(page, "answers").last.locator("a").first
    last_link.press("Enter")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page).to_have_url(list_url)
    expect(last_link).to_be_focused()
    expect(last_link).to_be_in_viewport()
    page.go_back()
    expect_answer_count(page, 120)
    expect(leaderboard_link).to_be_in_viewport()


def test_closing_dialog_of_shared_url_stays_on_page(open_page, records):
    page = open_page(records)
    page.goto(page.url + "#answer?row=7")
    page.reload()
    page.get_by_role("button", name="Close").click()
    expect(page).to_have_url(re.compile(r"#answers\?$"))
    expect_answer_count(page, 120)


def test_filter_with_single_match_does_not_open_dialog_on_reload(open_page):
    page = open_page([build_record("p"), build_record("q")])
    page.get_by_label("All problems").select_option("q")
    page.reload()
    expect_answer_count(page, 1, total=2)
    expect(open_first_answer(page)).to_contain_text("q")


def test_ten_thousand_records_are_paginated_and_decompressed_on_demand(open_page):
    page = open_page([build_record(f"p{index}", answer=f"answer {index}") for index in range(10_000)])
    assert page.locator("main *").count() < 5000
    page.get_by_label("Filter answers").fill("p9999")
    expect(open_first_answer(page).locator(".numbered")).to_have_text("answer 9999")
