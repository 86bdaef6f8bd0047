"""Builds the `RowComparison` of a finding: the two versions of one row, on the reference's variables and scale."""

import numpy as np

from pytest_optfidelity.equivalence.canonical_form import FROM_DOMAIN
from pytest_optfidelity.equivalence.diagnostics.rmse import compute_modal_ratio
from pytest_optfidelity.equivalence.model_pair import AnalyzedModel, ModelPair
from pytest_optfidelity.equivalence.result import LinearRow, RowComparison
from pytest_optfidelity.ir.arrays import Floats
from pytest_optfidelity.ir.sparse_model import TOLERANCE

MAX_TERM_COUNT = 200

# The coefficients followed by the right-hand side or the offset, and the sense.
_DenseRow = tuple[Floats, str]


def compare_rows(pair: ModelPair, reference_index: int | None, answer_index: int | None) -> RowComparison:
    """Compare the rows `reference_index` and `answer_index` of `pair`. An index is None if that model lacks the row."""
    reference = None if reference_index is None else _get_dense_row(pair.reference, reference_index)
    answer = None if answer_index is None else _get_dense_row(pair.answer, answer_index)
    if reference and answer:
        if reference[1] != answer[1] != "=" or (reference[1] == "=" and reference[0] @ answer[0] < 0):
            answer = -answer[0], {"<=": ">=", ">=": "<="}.get(answer[1], "=")
        if (reference[0] * answer[0] > 0).any():
            answer = answer[0] / compute_modal_ratio(reference[0], answer[0]), answer[1]
    return _build_comparison(pair, reference, answer)


def compare_objectives(pair: ModelPair) -> RowComparison:
    models = pair.reference.model, pair.answer.model
    rows = [(np.append(model.cost, model.offset), "max" if model.maximize else "min") for model in models]
    return _build_comparison(pair, *rows)


def _get_dense_row(side: AnalyzedModel, index: int) -> _DenseRow:
    """Return inequality `index` of `side` as a dense vector, in its original scale and direction."""
    inequalities = side.inequalities
    scale, row = inequalities.scale[index], inequalities.row_indices[index]
    is_equality = row != FROM_DOMAIN and side.model.lower[row] == side.model.upper[row]
    values = np.append(inequalities.get_dense_row(index), inequalities.limits[index]) * scale
    return values, "=" if is_equality else "<=" if scale > 0 else ">="


def _build_comparison(pair: ModelPair, reference: _DenseRow | None, answer: _DenseRow | None) -> RowComparison:
    """Build the `RowComparison` of `reference` and `answer`, with up to `MAX_TERM_COUNT` terms, differing first."""
    matrix = np.array([row[0][:-1] for row in (reference, answer) if row])
    columns = np.flatnonzero(matrix.any(axis=0))
    is_equal = np.isclose(matrix[0, columns], matrix[-1, columns], TOLERANCE, 0)
    kept = np.sort(columns[np.argsort(is_equal, kind="stable")[:MAX_TERM_COUNT]])

    def build_row(row: _DenseRow | None) -> LinearRow | None:
        if row is None:
            return None
        *coefficients, constant = (float(f"{value + 0.0:.12g}") for value in row[0][[*kept, -1]])
        return LinearRow(tuple(coefficients), row[1], constant)

    names = tuple(str(pair.reference.model.names[column]) for column in kept.tolist())
    return RowComparison(names, build_row(reference), build_row(answer), len(columns) - len(kept))
