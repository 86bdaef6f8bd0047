"""Tests the dialog of one answer in report.html."""

import re

import pytest
from playwright.sync_api import expect

from pytest_optfidelity import load_spec
from tests.support.page_helpers import locate_rows, open_first_answer
from tests.support.record_builders import build_record
from tests.support.simulated_runs import (
    LONG_PROBLEM_NAME,
    build_realistic_records,
    compute_verdict_keys,
)


def test_answer_dialog_shows_findings_and_models(open_page, records, stored_records):
    page = open_page(records)
    wrong = [
        record
        for record in stored_records
        if ("altered", "capacity") in [(f["kind"], f["component"]) for f in record["findings"]]
    ]
    locate_rows(page, "faults").get_by_role("link", name="altered capacity").click()
    locate_rows(page, "answers").locator("a").first.click()
    dialog = page.get_by_role("dialog")
    expect(dialog.locator(".finding").first).to_contain_text("capacity")
    expect(dialog).to_contain_text(wrong[0]["witness"]["message"].replace("`", ""))
    reference, answer = dialog.locator(".model").all()
    assert (
        "".join(reference.locator(".named", has_text="altered").locator("math").all_text_contents())
        == "10x1+20x2+30x3≤50"
    )
    expect(answer.locator(".named", has_text="altered")).to_contain_text(
        f"line {wrong[0]['findings'][0]['answer_line']}"
    )
    assert dialog.locator(".numbered").text_content() == wrong[0]["answer"].rstrip() + "\n"
    dialog.get_by_text("The prompt", exact=True).click()
    expect(dialog.get_by_text(wrong[0]["calls"][0]["messages"][0]["content"])).to_be_visible()
    dialog.get_by_role("button", name="Next").click()
    expect(dialog.locator("header")).to_contain_text(
        f"{wrong[1]['llm']} · {wrong[1]['prompt']} · sample {wrong[1]['sample']}"
    )
    page.keyboard.press("Escape")
    expect(dialog).to_be_hidden()
    page.goto(page.url.partition("#")[0] + "#answer?row=119")
    expect(dialog.locator("header")).to_contain_text("simulated-small · modular · sample 4")


def test_pytest_run_writes_page_with_both_models(open_page, project):
    project.run_pytest("--llm=answers:right,answers:wrong")
    page = open_page(directory=project.report)
    locate_rows(page, "By LLM and prompt").get_by_role("link", name="answers:wrong").click()
    expect(page.get_by_role("dialog").locator(".model .named")).to_have_count(2)


def test_assumption_and_finding_link_to_answer_line(open_page):
    finding = {"kind": "extra", "component": None, "message": "m", "answer": "line 150", "answer_line": 150}
    text = "\n".join(f"line {number}" for number in range(1, 201))
    assumptions = [{"line": 90, "text": "x is continuous"}]
    page = open_page([build_record(verdict="different", answer=text, findings=[finding], assumptions=assumptions)])
    locate_rows(page, "answers").locator("a").first.click()
    for label, line in ("answer, line 150", "line 150"), ("line 90", "line 90"):
        page.get_by_role("button", name=label, exact=True).click()
        expect(page.locator(".numbered :focus")).to_have_text(line)
        expect(page.locator(".numbered :focus")).to_be_in_viewport()
        page.get_by_role("button", name="Return to the link").click()
        expect(page.get_by_role("button", name=label, exact=True)).to_be_focused()


def build_covering_model(row_count, column_count, scale=1, altered=None):
    """Return LP text. `altered` is the (row, column) whose coefficient is 9 times the correct value."""
    columns = range(1, column_count + 1)

    def format_row(row):
        terms = (
            f"{scale * ((row * column) % 7 + 1) * (9 if (row, column) == altered else 1)} x{column}"
            for column in columns
        )
        return f" demand_{row}: {' + '.join(terms)} >= {scale * (50 + row)}"

    objective = " + ".join(f"{column + 3} x{column}" for column in columns)
    return "\n".join(
        ["Minimize", f" cost: {objective}", "Subject To", *map(format_row, range(1, row_count + 1)), "End"]
    )


@pytest.mark.parametrize("scale", [1, 3])
def test_late_row_and_term_are_shown_with_difference_and_witness(open_page, tmp_path, scale):
    (tmp_path / "covering.lp").write_text(build_covering_model(6, 30))
    stored_keys = compute_verdict_keys(load_spec(tmp_path / "covering.lp"), build_covering_model(6, 30, scale, (6, 29)))
    page = open_page([build_record(**stored_keys)])
    locate_rows(page, "answers").locator("a").first.click()
    comparison = page.locator(".comparison").first
    expect(comparison.locator("mark")).to_have_text(["+7x29", "+63x29"])
    expect(comparison.locator("small")).to_have_text([re.compile("≥ 56 is violated"), re.compile("≥ 56 holds")])
    comparison.get_by_role("button", name="Show all 30 terms").click()
    expect(comparison.locator("math")).to_have_count(62)


def test_answer_text_marks_disposition_of_spans(open_page):
    text = "𝑥 is sold\r\nmax x\r\nx <= 4\r\nso x = 4"
    fragments = {"max x\r\nx <= 4": "consumed", "x = 4": "ignored"}
    spans = [
        {"start": text.index(fragment), "end": text.index(fragment) + len(fragment), "disposition": name, "rule": "r"}
        for fragment, name in fragments.items()
    ]
    page = open_page([build_record(answer=text, spans=spans)])
    locate_rows(page, "answers").locator("a").first.click()
    expect(page.locator(".numbered .consumed")).to_have_text(["max x", "x <= 4"])
    expect(page.locator(".numbered .ignored")).to_have_text(["x = 4"])
    expect(page.locator(".numbered > div")).to_have_text(text.split("\r\n"))
    page.get_by_text("Ignored and ambiguous spans (1)").click()
    expect(page.locator("details li")).to_have_text(["line 4 ignored: r x = 4"])


def open_realistic_answer(open_page, problem):
    records = [record for record in build_realistic_records() if record.problem == problem]
    return open_first_answer(open_page([next(record for record in records if record.verdict == "different")]))


def test_finding_shows_row_that_witness_violates(open_page):
    comparison = open_realistic_answer(open_page, "flow_shop").locator(".finding", has_text="waiting")
    expect(comparison.locator("mark")).to_have_count(2)
    expect(comparison.locator("small")).to_have_text([re.compile("holds"), re.compile("is violated")])


def test_last_row_of_large_family_is_shown_and_other_rows_are_reachable(open_page):
    dialog = open_realistic_answer(open_page, LONG_PROBLEM_NAME)
    expect(dialog.locator(".comparison")).to_contain_text("ship1,25+ship2,25")
    expect(dialog.locator(".comparison .violated")).to_be_visible()
    statement = dialog.locator(".model .named").first
    expect(statement.locator(".formula")).to_have_count(3)
    statement.get_by_role("button", name="Show 25 rows").click()
    expect(statement.locator(".formula")).to_have_count(25)
    expect(statement.locator(".formula").last.locator("msub")).to_have_count(12)


def test_large_witness_is_expandable(open_page):
    point = {f"x[{index}]": index % 2 for index in range(200)}
    witness = {"kind": "allows", "message": "m", "points": [point], "instance": 1}
    dialog = open_first_answer(open_page([build_record(verdict="different", witness=witness)]))
    dialog.get_by_role("button", name="Show all 100 nonzero values").click()
    expect(dialog.locator(".point .formula")).to_have_count(100)
