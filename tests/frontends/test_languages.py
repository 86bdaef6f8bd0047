"""Tests that an answer in an unsupported language is reported as unsupported rather than malformed."""

import pytest

from pytest_optfidelity.errors import UnreadableAnswer, UnsupportedAnswer
from pytest_optfidelity.frontends.languages import detect_unsupported_language


def convert_parse_error(tag, code):
    text = f"The model:\n```{tag}\n{code}\n```"
    with pytest.raises(UnreadableAnswer) as raised, detect_unsupported_language(text):
        raise UnreadableAnswer("missing objective function")
    return raised.value


@pytest.mark.parametrize(
    ("tag", "code", "language"),
    [
        ("AMPL", "maximize profit: x;", "AMPL"),
        ("", "var x >= 0;\nmaximize profit: x;", "AMPL"),
        ("", "var 0..9: x;\nsolve maximize x;", "MiniZinc"),
        ("text", "Solve plan using lp maximizing z;", "GAMS"),
        ("", "@variable(model, x >= 0)", "Julia"),
    ],
)
def test_parse_error_becomes_unsupported_language(tag, code, language):
    error = convert_parse_error(tag, code)
    assert (type(error), error.line, f"written in {language}" in error.cause) == (UnsupportedAnswer, 3, True)


@pytest.mark.parametrize(("tag", "code"), [("", "max x\nx <="), ("latex", "var x;")])
def test_parse_error_in_math_is_unchanged(tag, code):
    assert convert_parse_error(tag, code).cause == "missing objective function"
