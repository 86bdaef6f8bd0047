"""Computes Pearson and Spearman correlations between metrics, with leave-one-out outlier detection."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from pandas import DataFrame

from pytest_optfidelity.ir.arrays import Floats

# A row is influential if omitting it changes Pearson's r by at least this much.
INFLUENCE_THRESHOLD = 0.3
_MIN_ROW_COUNT = 3


@dataclass(frozen=True)
class Correlation:
    first: str
    second: str
    row_count: int
    pearson: float | None = None
    spearman: float | None = None
    influential_row: int | None = None
    # Pearson's r without that row; None if a metric is then constant.
    pearson_without: float | None = None


def compute_pearson_matrix(values: DataFrame, min_row_count: int = _MIN_ROW_COUNT) -> DataFrame:
    """Return the Pearson correlation matrix of `values`. Columns are scaled first to prevent float overflow."""
    return (values / values.abs().max()).corr(min_periods=min_row_count)


def compute_correlations(values: DataFrame) -> list[Correlation]:
    """Return a `Correlation` for each pair of columns in `values`, over the rows where neither is NaN."""
    pearson, spearman = compute_pearson_matrix(values).to_numpy(), values.corr("spearman").to_numpy()
    array, correlations = values.to_numpy(), []
    for pair in combinations(range(len(values.columns)), 2):
        first, second = (values.columns[index] for index in pair)
        rows = np.flatnonzero(~np.isnan(array[:, pair]).any(axis=1))
        if np.isnan(pearson[pair]):
            correlations.append(Correlation(first, second, len(rows)))
            continue
        position, without = _find_influential_row(array[np.ix_(rows, pair)], pearson[pair])
        row = None if position is None else int(rows[position])
        correlations.append(
            Correlation(first, second, len(rows), float(pearson[pair]), float(spearman[pair]), row, without)
        )
    return correlations


def _find_influential_row(points: Floats, pearson: float) -> tuple[int | None, float | None]:
    """Return the index of the most influential of `points`, if there is one, and Pearson's r without it."""
    scaled = points / np.abs(points).max(axis=0)
    centered, weight = scaled - scaled.mean(axis=0), len(points) / (len(points) - 1)
    unit = centered / np.linalg.norm(centered, axis=0)
    remaining_variance = 1 - weight * unit**2
    # The closed form of the leave-one-out coefficient is inaccurate for a row with nearly all the variance.
    is_dominant = remaining_variance.min(axis=1) < 1e-8
    without: Any = (pearson - weight * unit.prod(axis=1)) / np.sqrt(
        np.where(is_dominant, 1, remaining_variance.prod(axis=1))
    )
    for index in np.flatnonzero(is_dominant):
        without[index] = compute_pearson_matrix(DataFrame(np.delete(points, index, axis=0)), 2).iloc[0, 1]
    changes = np.nan_to_num(np.abs(without - pearson), nan=np.inf)
    if changes[position := int(changes.argmax())] < INFLUENCE_THRESHOLD:
        return None, None
    return position, None if np.isnan(without[position]) else float(without[position])
