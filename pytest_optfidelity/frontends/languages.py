"""Detects fenced code blocks in unsupported modelling or programming languages."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from pytest_optfidelity.errors import UnreadableAnswer, UnsupportedAnswer

_FENCE = re.compile(r"^[ \t]*(```+|~~~+)[ \t]*([\w+#-]*)[^\n`]*\n(.*?)(?:^[ \t]*\1|\Z)", re.MULTILINE | re.DOTALL)
# For each language, its fence tags, and a statement that identifies it in a block without a tag.
_LANGUAGES = {
    "AMPL": ("ampl mod gmpl mathprog zimpl", r"^[ \t]*var +\w+[^;\n]*;"),
    "MiniZinc": ("minizinc mzn", r"^[ \t]*solve\b[^;\n]*\b(?:minimize|maximize|satisfy)\b[^;]{0,500};"),
    "GAMS": ("gams gms", r"(?i)^[ \t]*solve +\w+ +(?:using|minimizing|maximizing)\b"),
    "OPL": ("opl", r"^[ \t]*dvar "),
    "Julia": ("julia jl jump", r"^[ \t]*@variables?\b"),
    "LINGO": ("lingo", r"(?i)^[ \t]*@for\("),
    "Mosel": ("mosel", r"^[ \t]*end-model\b"),
    "MATLAB": ("matlab octave", None),
    "R": ("r", None),
    "Java": ("java", None),
    "C++": ("cpp c++", None),
    "C#": ("csharp c#", None),
}
_LANGUAGES_BY_TAG = {tag: name for name, (tags, _) in _LANGUAGES.items() for tag in tags.split()}
# MiniZinc also declares variables with `var`, so AMPL is tried last.
_SIGNATURES = {
    name: re.compile(pattern, re.MULTILINE) for name, (_, pattern) in reversed(_LANGUAGES.items()) if pattern
}


@contextmanager
def detect_unsupported_language(text: str) -> Iterator[None]:
    """Convert an `UnreadableAnswer` to `UnsupportedAnswer` if `text` has a code block in an unsupported language."""
    try:
        yield
    except UnreadableAnswer:
        for fence in _FENCE.finditer(text):
            tag, code = fence[2].lower(), fence[3]
            language = _LANGUAGES_BY_TAG.get(tag)
            if tag in ("", "text", "txt", "plaintext"):
                language = next((name for name, signature in _SIGNATURES.items() if signature.search(code)), None)
            if language:
                line = text.count("\n", 0, fence.start(3)) + 1
                raise UnsupportedAnswer(f"the model is written in {language}, which is not supported", line) from None
        raise
