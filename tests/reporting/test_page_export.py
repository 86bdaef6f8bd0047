"""Tests the tables and figures that report.html saves."""

import csv
from xml.etree import ElementTree

import pytest

from tests.support.exports import assert_export_is_inert
from tests.support.page_helpers import download_text
from tests.support.record_builders import build_record
from tests.support.simulated_runs import (
    INJECTION_TEXTS,
    LONG_LLM_NAMES,
    LONG_PROBLEM_NAME,
    build_injection_records,
    build_realistic_records,
)

LIST_CLIPPED_TEXTS = """texts => texts.filter(text => {
    const [box, frame] = [text.getBoundingClientRect(), text.closest("svg").getBoundingClientRect()];
    return box.left < frame.left || box.right > frame.right || box.top < frame.top || box.bottom > frame.bottom;
}).map(text => text.textContent)"""


def test_saved_figures_use_inlined_light_styles(open_page, records):
    page = open_page(records, color_scheme="dark")

    def download_figure(name, kind):
        with page.expect_download() as download:
            page.get_by_label(f"Save {name} as {kind}").click()
        return download.value.path().read_bytes()

    for name in "leaderboard By LLM", "radar diet", "prompt heatmap", "correlation heatmap":
        parts = list(ElementTree.fromstring(download_figure(name, "SVG")).iter())
        text_colors = {part.get("fill") for part in parts if part.tag.endswith("text")}
        assert text_colors == {"rgb(25, 31, 40)", "rgb(91, 102, 117)"}
        assert not [part for part in parts if {"class", "style", "href"} & set(part.attrib)]
    assert download_figure("radar diet", "PNG").startswith(b"\x89PNG")


def test_saved_table_has_all_filtered_rows_in_sort_order(open_page, records):
    page = open_page(records)
    page.get_by_role("table", name="answers", exact=True).get_by_role("button", name="Output tokens").click()
    page.get_by_label("All problems").select_option("diet")
    rows = list(csv.DictReader(download_text(page, "Save answers as CSV").splitlines()))
    expected = sorted(record.metrics["output_tokens"] for record in records if record.problem == "diet")
    assert [int(row["Output tokens"]) for row in rows] == expected
    assert "\\# & LLM & Pass rate & Pass rate, lower" in download_text(page, "Save By LLM as LaTeX")
    assert "| 1 | simulated-large | 0." in download_text(page, "Save By LLM as Markdown")


def test_saved_tables_escape_untrusted_text(open_page):
    page = open_page(build_injection_records())
    for label, suffix in ("CSV", ".csv"), ("LaTeX", ".tex"), ("Markdown", ".md"):
        for name in "answers", "faults":
            assert_export_is_inert(suffix, download_text(page, f"Save {name} as {label}"))


def test_saved_figures_contain_complete_labels_within_bounds(open_page, browser):
    page, viewer = open_page(build_realistic_records(), viewport={"width": 390, "height": 768}), browser.new_page()
    expected_labels = {
        "leaderboard By LLM and prompt": [
            f"{LONG_LLM_NAMES[0]}, self-consistency",
            "Pass rate (%), with 95% intervals",
        ],
        "radar flow_shop": [*LONG_LLM_NAMES, "Cons. precision", "Inner ring: worst LLM. Outer ring: best."],
        "prompt heatmap": [LONG_PROBLEM_NAME, "self-consistency", "Normalised score"],
        "correlation heatmap": ["Output tokens", "−0.5"],
    }
    for name, labels in expected_labels.items():
        viewer.set_content(download_text(page, f"Save {name} as SVG"))
        assert set(labels) <= set(viewer.locator("text").all_text_contents())
        assert viewer.locator("text").evaluate_all(LIST_CLIPPED_TEXTS) == []
    viewer.context.close()


@pytest.mark.parametrize(("problem_count", "caption"), [(30, "Normalised score"), (230, "(first 200 of 230 rows)")])
def test_saved_heatmap_includes_rows_of_later_pages(open_page, problem_count, caption):
    page = open_page([build_record(f"p{index}") for index in range(problem_count)])
    markup = download_text(page, "Save prompt heatmap as SVG")
    assert markup.count("n = 1<") == min(problem_count, 200)
    assert caption in markup


def test_saved_leaderboard_figure_follows_table_filter(open_page, records):
    page = open_page(records)
    page.get_by_label("Filter By LLM and prompt").fill("cot")
    assert download_text(page, "Save leaderboard By LLM and prompt as SVG").count("<circle") == 3


def test_saved_figure_and_answer_keep_untrusted_text_inert(open_page):
    page = open_page(build_injection_records())
    elements = ElementTree.fromstring(download_text(page, "Save leaderboard By LLM and prompt as SVG")).iter()
    assert {element.tag.partition("}")[2] for element in elements} == {"svg", "rect", "line", "circle", "text", "tspan"}
    page.goto(page.url + "#answer?row=2")
    assert download_text(page, "Save answer as text") == INJECTION_TEXTS[0]
