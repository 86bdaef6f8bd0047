"""Formats the rows of an MPS file in LP syntax for findings, since MPS stores coefficients by column."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from pytest_optfidelity.frontends.model_files.matrix_form import get_row_family
from pytest_optfidelity.ir.arrays import Floats, Ints
from pytest_optfidelity.ir.sparse_model import Source, get_row_entries

MAX_QUOTED_TERM_COUNT = 20


class RowTable(NamedTuple):
    row_names: Sequence[str]
    row_lines: Sequence[int]
    column_names: Sequence[str]
    matrix: csr_array
    lower: Floats
    upper: Floats

    def build_source(self, row: int, condition_text: str = "") -> Source:
        name, lower, upper = self.row_names[row], self.lower[row], self.upper[row]
        text = format_terms(self.column_names, *get_row_entries(self.matrix, row))
        if lower == upper or upper == np.inf:
            text = f"{text} {'=' if lower == upper else '>='} {lower:.12g}"
        else:
            text = f"{lower:.12g} <= " * bool(lower > -np.inf) + f"{text} <= {upper:.12g}"
        return Source(get_row_family(name), self.row_lines[row], f"{name}: {condition_text}{text}")


def format_terms(names: Sequence[str], columns: Ints, values: Floats) -> str:
    """Format the first `MAX_QUOTED_TERM_COUNT` terms of a linear expression."""
    terms = [
        f"{'-' if value < 0 else '+'} {'' if abs(value) == 1 else f'{abs(value):.12g} '}{names[column]}"
        for column, value in zip(columns[:MAX_QUOTED_TERM_COUNT], values.tolist(), strict=False)
    ]
    return (" ".join(terms).removeprefix("+ ") or "0") + " ..." * (len(columns) > MAX_QUOTED_TERM_COUNT)
