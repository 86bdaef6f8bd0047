"""Parses number phrases such as `5,000`, `40%`, `twice`, `a third` and `three times`."""

import re
from contextlib import suppress
from fractions import Fraction

from text_to_num import text2num  # type: ignore[import-untyped]

_MULTIPLES = {"once": 1, "twice": 2, "double": 2, "thrice": 3, "triple": 3, "dozen": 12}
_DENOMINATORS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6, "eighth": 8, "tenth": 10}
_POWERS = {"hundred": 100, "thousand": 10**3, "k": 10**3, "million": 10**6, "billion": 10**9}
_SCALES: dict[str, Fraction | int] = {
    **dict.fromkeys(["%", "percent"], Fraction(1, 100)),
    **_POWERS,
    **_MULTIPLES,
    **{word + plural: Fraction(1, denominator) for word, denominator in _DENOMINATORS.items() for plural in ("", "s")},
}
_DIGITS = re.compile(r"[$€£]?\s*(-?\d{1,15}/[1-9]\d{0,14}|-?(?:\d{1,3}(?:,\d{3}){1,4}|\d{0,15})(?:\.\d{1,15})?(?<=\d))")
# Trailing words that would change the value, and so cannot be skipped as units.
_ARITHMETIC = {"and", "or", "to", "plus", "minus", "more", "less", "of", "point", "m", "bn"}


def parse_number_phrase(text: str) -> Fraction:
    """Return the exact value of `text`. Raise `ValueError` if it is not exactly one number."""
    normalized = text.strip().lower().replace("per cent", "percent").removesuffix(".")
    digits = _DIGITS.match(normalized)
    words = normalized[digits.end() if digits else 0 :].replace("-", " ").replace("%", " % ").split()
    words = words[:-1] if words[-1:] in (["times"], ["time"]) else words
    if digits:
        value = Fraction(digits[1].replace(",", ""))
        while words and words[0] in _SCALES:
            value *= _SCALES[words.pop(0)]
        if all(word.isalpha() and word not in _ARITHMETIC and word not in _SCALES for word in words):
            return value
    elif words:
        words = ["one", *words[1:]] if words[0] in ("a", "an") and words[1:] else words
        scale = _SCALES[words.pop()] if words[-1] in _SCALES and words[-1] not in _POWERS else 1
        with suppress(ValueError):
            return Fraction(scale) * (text2num(" ".join(words), "en") if words else 1)
    raise ValueError(f"expected a number, got `{text}`")
