"""Random value ranges, whose draws are reproducible across machines and Python versions."""

import math
from decimal import Decimal
from random import Random
from typing import Annotated, Self

from pydantic import Field, model_validator

from pytest_optfidelity.config.terms import Strict

_Bounded = Annotated[float, Field(gt=-1e15, lt=1e15)]


class ValueRange(Strict):
    between: tuple[_Bounded, _Bounded]
    # Defaults to the number of decimals in the text of `between`.
    decimals: Annotated[int, Field(ge=0, le=9)] | None = None
    # The value of each entry of a square matrix whose two indices are the same.
    diagonal: float | None = None

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.between[0] > self.between[1]:
            raise ValueError(f"the lower bound {self.between[0]:g} exceeds the upper bound {self.between[1]:g}")
        return self

    def draw_values(self, count: int, written_decimals: int, random: Random) -> list[float]:
        """Return `count` values from `Random.random`, the only method whose sequence Python guarantees."""
        scale = 10 ** (written_decimals if self.decimals is None else self.decimals)
        lower, upper = (Decimal(str(bound)) * scale for bound in self.between)
        first, step_count = math.ceil(lower), math.floor(upper) - math.ceil(lower) + 1
        if step_count < 1:
            raise ValueError(f"the range {list(self.between)} contains no number with {self.decimals} decimals")
        return [(first + int(random.random() * step_count)) / scale for _ in range(count)]


class Density(Strict):
    # The probability of including each combination. A member is never paired with itself.
    density: Annotated[float, Field(gt=0, le=1)]
