import json
from dataclasses import replace

import pytest

from pytest_optfidelity import read_answer
from pytest_optfidelity.records.model_summary import MAX_ROW_COUNT, MAX_STATEMENT_COUNT, MAX_TERM_COUNT, summarize_model


def summarize_answer(text):
    return json.loads(json.dumps(summarize_model(read_answer(text).model), allow_nan=False))


def test_summary_has_rows_with_line_numbers():
    model = summarize_answer(
        "Maximize 3x + 2y + 7\nsubject to\nx + 2y <= 4\nx - y = 1\nx, y >= 0\nx \\in \\mathbb{Z}\n"
    )
    objective = model["objective"]
    assert (objective["maximize"], objective["terms"], objective["offset"]) == (True, [[3, "x"], [2, "y"]], 7)
    rows = [
        (item["line"], row["terms"], row["sense"], row["limit"]) for item in model["statements"] for row in item["rows"]
    ]
    assert sorted(rows) == [
        (3, [[1, "x"], [2, "y"]], "<=", 4),
        (4, [[1, "x"], [-1, "y"]], "=", 1),
        (5, [[1, "x"]], ">=", 0),
        (5, [[1, "y"]], ">=", 0),
    ]
    assert {item["name"]: item["domain"] for item in model["variables"]} == {"x": "integer", "y": "continuous"}
    assert not model["partial"]


def test_product_term_lists_its_factors():
    model = summarize_answer("Minimize\n obj: [ 2 x ^ 2 + 2 x * y ] / 2\nSubject To\n c: x + y >= 1\nEnd\n")
    assert sorted(model["objective"]["terms"]) == [[1, "x", "x"], [1, "x", "y"]]


def test_large_model_summary_is_bounded_and_marked_partial():
    objective = " + ".join(f"x_{n}" for n in range(5000))
    rows = "\n".join(f" c{n}: x_{n} + x_{n + 1} >= 1" for n in range(4999))
    model = summarize_answer(f"Minimize\n obj: {objective}\nSubject To\n{rows}\nEnd\n")
    assert (model["partial"], model["objective"]["more"]) == (True, 5000 - MAX_TERM_COUNT)
    assert len(model["statements"]) == MAX_STATEMENT_COUNT
    assert all(0 < len(item["rows"]) <= MAX_ROW_COUNT for item in model["statements"])
    assert len(json.dumps(model)) < 20_000


@pytest.mark.parametrize(("size", "expected_shape"), [(30, (60, 30)), (100, (40, 40))])
def test_detailed_summary_has_all_rows_and_terms_within_budget(size, expected_shape):
    terms = " + ".join(f"x_{index}" for index in range(size))
    rows = "\n".join(f" cover_{index}: {terms} >= {index}" for index in range(size))
    model = read_answer(f"Minimize\n obj: {terms}\nSubject To\n{rows}\nEnd\n").model
    # One statement has all the rows, including a default bound for each variable.
    model = replace(model, source_indices=model.source_indices * 0)
    (statement,) = summarize_model(model, is_detailed=True)["statements"]
    assert (len(statement["rows"]), len(statement["rows"][0]["terms"])) == expected_shape
