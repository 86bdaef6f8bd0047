"""Assumptions: the interpretations that a front end infers where the answer is not explicit."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Assumption:
    """An interpretation that the reader assumed for the 1-based `line` of the answer."""

    line: int | None
    text: str
