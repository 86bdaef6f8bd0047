"""The return types of the front ends."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pytest_optfidelity.ir.assumption import Assumption
from pytest_optfidelity.ir.span import Span
from pytest_optfidelity.ir.sparse_model import Model, Source


@dataclass(frozen=True, slots=True)
class Interpretation:
    """An alternative interpretation of an answer. `source` is the ambiguous line."""

    models: Sequence[Model]
    source: Source
    reason: str
    # False if interpretations between this one and the primary one are omitted, in which case this one has all their
    # rows.
    is_exhaustive: bool = True


@dataclass(frozen=True, slots=True)
class ParseResult:
    # One model for each instance, or only for the visible instance if the answer has its data inlined. The models for
    # hidden instances are built on demand, and raise `IndexOutOfRange` on a shape mismatch.
    models: Sequence[Model]
    # The answer's numeric version of its general model, with the visible instance's data inlined.
    instantiation: Model | None = None
    alternatives: tuple[Interpretation, ...] = ()
    assumptions: tuple[Assumption, ...] = ()
    # Returns the spans of a math answer in order. They cover every character that is not whitespace.
    build_spans: Callable[[], Sequence[Span]] = tuple
