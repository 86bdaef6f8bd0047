"""Tests the layout, the tables and the escaping of report.html in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from pytest_optfidelity.cli import main
from pytest_optfidelity.gates.gate import BaselineComparison, FamilyChange, Gate, ProblemChange
from pytest_optfidelity.gates.proportion import Proportion
from tests.support.page_helpers import expect_answer_count, locate_rows, open_first_answer
from tests.support.record_builders import build_record
from tests.support.simulated_runs import (
    INJECTION_TEXTS,
    LONG_PROBLEM_NAME,
    build_injection_records,
    build_mixed_state_records,
    build_realistic_records,
)


@pytest.mark.parametrize(("width", "scheme"), [(1366, "light"), (390, "dark")])
def test_initial_viewport_shows_outcome_and_leaderboard(open_page, records, width, scheme):
    page = open_page(records, viewport={"width": width, "height": 768}, color_scheme=scheme)
    expect(page.locator("h1")).to_have_text("Failed")
    expect(locate_rows(page, "By LLM").first).to_contain_text("simulated-large")
    expect(locate_rows(page, "By LLM").first).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_tables_sort_filter_and_paginate(open_page, records, stored_records):
    page = open_page(records)
    leaderboard = locate_rows(page, "By LLM and prompt")
    page.get_by_label("Filter By LLM and prompt").fill("COT")
    expect(leaderboard).to_have_count(3)
    for first in "simulated-large", "simulated-small":
        page.get_by_role("table", name="By LLM and prompt").get_by_role("button", name="LLM").click()
        expect(leaderboard.first).to_contain_text(first)
    page.locator("#answers").get_by_role("button", name="Next").click()
    expect(page.locator("#answers .pager")).to_contain_text("21 to 40 of 120")
    page.get_by_label("All problems").select_option("diet")
    page.get_by_label("All verdicts").select_option("equivalent")
    expect_answer_count(
        page, sum(record["problem"] == "diet" and record["verdict"] == "equivalent" for record in stored_records)
    )
    page.get_by_label("Filter answers").fill("no such thing")
    expect_answer_count(page, 0)
    page.get_by_role("button", name="Clear filters").click()
    expect_answer_count(page, 120)


def test_long_select_is_populated_on_focus(open_page):
    page = open_page([build_record(f"p{index}", sample=sample) for index in range(300) for sample in (0, 1)])
    select = page.get_by_label("All problems")
    locate_rows(page, "problems").get_by_role("link", name="p10", exact=True).click()
    expect(select).to_have_value("p10")
    select.focus()
    select.select_option("p299")
    expect_answer_count(page, 2, total=600)
    expect(locate_rows(page, "answers").first).to_contain_text("p299")


def test_untrusted_text_is_not_interpreted(open_page):
    proportions = Proportion(1, 1), Proportion(0, 1)
    changes = tuple(ProblemChange(text, text, text, *proportions) for text in INJECTION_TEXTS)
    families = tuple(FamilyChange(text, text, text, text, *proportions) for text in INJECTION_TEXTS)
    comparison = BaselineComparison(*proportions, 1, None, changes, (), families, (), INJECTION_TEXTS)
    injected = build_injection_records()
    page = open_page(injected, [Gate(text, "failed", text, comparison) for text in INJECTION_TEXTS])
    for index in range(len(INJECTION_TEXTS)):
        locate_rows(page, "problems").nth(index).locator("a").first.click()
        expect(locate_rows(page, "answers").first.locator("td").first).to_have_text(
            locate_rows(page, "problems").nth(index).locator("a").first.text_content()
        )
        expect_answer_count(page, 2, total=12)
    for row in reversed(range(len(injected))):
        page.evaluate(f"location.hash = 'answer?row={row}'")
        expect(page.get_by_role("dialog").locator("header")).to_contain_text(f"sample {row % 2}")
    page.evaluate("location.hash = 'answer?row=2'")
    expect(page.locator(".numbered")).to_have_text(INJECTION_TEXTS[0])
    assert page.locator("img, main script, dialog script, a:not([href^='#'])").count() == 0
    assert not {"\x1b", "\u202e"} & set(page.locator("main").inner_text())


@pytest.mark.parametrize(
    "run_records",
    [
        pytest.param([build_record()], id="one answer"),
        pytest.param([build_record(problem) for problem in "pqrs"], id="one LLM and constant metrics"),
        pytest.param([build_record(llm=llm, verdict="different") for llm in "abc"], id="one prompt"),
        pytest.param([build_record(verdict=None), build_record(llm="b", verdict="unreadable")], id="nothing judged"),
        pytest.param([build_record(), build_record("q", "b", verdict="undecided")], id="one LLM undecided"),
        pytest.param([build_record("p", "a", "basic"), build_record("q", "b", "cot")], id="nothing in common"),
        pytest.param(
            [build_record(sample=n, metrics={"obj_rmse": 1.7e308, "latency_s": n}) for n in range(3)], id="huge"
        ),
    ],
)
@pytest.mark.filterwarnings("error")
def test_degenerate_run_renders_without_invalid_values(open_page, run_records):
    page = open_page(run_records)
    expect(page.locator("#correlation")).to_contain_text("Nothing to correlate")
    expect(page.locator(".radars svg").first).to_be_visible()
    locate_rows(page, "answers").locator("a").first.click()
    expect(page.get_by_role("dialog")).to_be_visible()
    markup = page.locator("main").inner_html() + page.get_by_role("dialog").inner_html()
    assert not [word for word in ("NaN", "undefined", "null", "Infinity", "[object") if word in markup]


@pytest.mark.parametrize("metrics", ["optimality_gap,cons_rmse", "latency_s,output_tokens"])
def test_influential_row_is_flagged_for_csv_input(open_page, tmp_path, metrics):
    values = {"a": "1,2", "b": "2,1", "c": "3,1", "d": "4,2", "odd": "160,38"}
    lines = [f"problem,prompt,llm,{metrics}", *(f"p,basic,{llm},{pair}" for llm, pair in values.items())]
    (tmp_path / "table.csv").write_text("\n".join(lines))
    assert main(["report", str(tmp_path / "table.csv"), "--out", str(tmp_path)]) == 0
    page = open_page()
    expect(page.locator("#correlation svg a")).to_contain_text("1.00 †")
    locate_rows(page, "correlations").get_by_text("0.00 without one row").click()
    expect(page.get_by_role("dialog").locator("header")).to_contain_text("odd")


@pytest.mark.parametrize("width", [1366, 390, 320])
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_long_names_do_not_overflow_page_or_dialog(open_page, width, scheme):
    page = open_page(build_realistic_records(), viewport={"width": width, "height": 768}, color_scheme=scheme)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.locator(".radars text").first.bounding_box()["height"] >= 12
    for selector in "#prompts svg a", "#answers .badge":
        assert page.locator(selector).first.bounding_box()["x"] < width - 60
    page.get_by_label("All problems").select_option(LONG_PROBLEM_NAME)
    page.get_by_label("All verdicts").select_option("different")
    assert open_first_answer(page).locator(".body").evaluate("body => body.scrollWidth == body.clientWidth")


def test_outcome_and_leaderboard_separate_answers_that_are_not_llm_faults(open_page):
    page = open_page(build_mixed_state_records())
    expected_tiles = {
        "Verdicts": ["1equivalent", "1optimum matches", "1different"],
        "Not the LLM's fault": ["1undecided", "1truncated", "1error"],
    }
    for label, tiles in expected_tiles.items():
        expect(page.get_by_role("group", name=label).get_by_role("link")).to_have_text(tiles)
    row = locate_rows(page, "By LLM and prompt")
    expect(row).to_contain_text(re.compile("50%.*67%"))
    expect(row.get_by_role("img").last).to_have_accessible_name("1 undecided, 1 truncated, 1 error")
