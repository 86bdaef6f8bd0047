"""Groups the unmatched rows that share auxiliary variables, so that each group can be tested separately."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array, vstack

from pytest_optfidelity.equivalence.canonical_form import FROM_DOMAIN, Inequalities
from pytest_optfidelity.equivalence.model_pair import ModelPair
from pytest_optfidelity.ir.arrays import Ints, Mask
from pytest_optfidelity.ir.sparse_model import Model, Source, get_entry_rows


class Cluster(NamedTuple):
    """A group of reference inequalities, and the answer inequalities that replace them."""

    reference_rows: Ints
    answer_rows: Ints
    # Whether it has unshared columns with a nonzero cost.
    has_cost: bool = False


def find_clusters(pair: ModelPair, reference_rows: Ints, answer_rows: Ints) -> list[Cluster]:
    is_auxiliary = ~pair.is_decision
    reference, answer = pair.reference.inequalities, pair.answer.inequalities
    reference_rows, decision_rows = (
        reference_rows[reference.mark_rows_with_columns(is_auxiliary)[reference_rows]],
        answer_rows[~answer.mark_rows_with_columns(is_auxiliary)[answer_rows]],
    )
    answer_rows = np.setdiff1d(answer_rows, decision_rows)
    if not len(reference_rows) and not len(answer_rows):
        return []
    rows = csr_array(vstack([reference.matrix[reference_rows], answer.matrix[answer_rows]], format="csr"))
    # Rows are connected by variable family, so that a constraint family stays in one cluster.
    columns = pair.reference.model.columns
    names = [
        (columns[c].declaration, "") if columns[c].is_generated else (None, columns[c].family)
        for c in range(len(is_auxiliary))
    ]
    numbering = {
        key: number
        for number, key in enumerate(dict.fromkeys(zip(names, pair.answer.is_active & ~pair.is_shared, strict=True)))
    }
    family = np.array([numbering[key] for key in zip(names, pair.answer.is_active & ~pair.is_shared, strict=True)])
    is_link = is_auxiliary[rows.indices]
    links = csr_array(
        (np.ones(is_link.sum()), (get_entry_rows(rows)[is_link], family[rows.indices[is_link]])),
        (rows.shape[0], len(numbering)),
    )
    group = sparse.csgraph.connected_components(links.T @ links, directed=False)[1][links.indices[links.indptr[:-1]]]
    has_cost = pair.is_unshared & ((pair.reference.cost != 0) | (pair.answer.cost != 0))
    # Unshared variables may replace each other. Those with costs form one cluster, and the others another.
    is_unshared, has_cost_column = (
        np.isin(group, group[abs(rows) @ mask > 0]) for mask in (pair.is_unshared, has_cost)
    )
    group = np.where(has_cost_column, -2, np.where(is_unshared, -1, group))
    clusters = []
    for group_id in np.unique(group).tolist():
        in_reference, in_answer = np.split(group == group_id, [len(reference_rows)])
        cluster = Cluster(reference_rows[in_reference], answer_rows[in_answer], group_id == -2)
        if group_id == -1 and not len(cluster.answer_rows):
            cluster = cluster._replace(
                answer_rows=_select_rows_by_columns(
                    answer, decision_rows, reference.matrix[cluster.reference_rows].indices.astype(np.int64)
                )
            )
        clusters.append(cluster)
    return clusters


def _select_rows_by_columns(inequalities: Inequalities, candidate_rows: Ints, columns: Ints) -> Ints:
    """Return the `candidate_rows` of `inequalities` that involve only `columns`, such as subtour elimination rows."""
    outside = ~np.isin(np.arange(inequalities.matrix.shape[1]), columns)
    return candidate_rows[
        ~inequalities.mark_rows_with_columns(outside)[candidate_rows] & (inequalities.sizes[candidate_rows] > 1)
    ]


def build_hybrid_model(pair: ModelPair, cluster: Cluster) -> Model:
    """Return the reference model of `pair` with the rows of `cluster` replaced by the answer's rows."""
    reference, answer = pair.reference.model, pair.answer.model
    is_kept: Mask = pair.reference.inequalities.row_indices != FROM_DOMAIN
    is_kept[cluster.reference_rows] = False
    parts = pair.reference.inequalities.select_rows(is_kept), pair.answer.inequalities.select_rows(cluster.answer_rows)
    scale = np.abs(np.concatenate([part.scale for part in parts]))
    matrix = csr_array(vstack([part.matrix for part in parts], format="csr"))
    matrix.data *= scale[get_entry_rows(matrix)]
    is_from_answer = ~pair.is_shared & (np.bincount(parts[1].matrix.indices, minlength=reference.column_count) > 0)
    objective_model = answer if cluster.has_cost else reference
    return replace(
        reference,
        matrix=matrix,
        lower=np.full(len(scale), -np.inf),
        upper=np.concatenate([part.limits for part in parts]) * scale,
        sources=[Source("reference"), Source("answer")],
        source_indices=np.repeat([0, 1], [len(part) for part in parts]),
        domains=np.where(is_from_answer, answer.domains, reference.domains),
        cost=objective_model.cost,
        offset=objective_model.offset,
        maximize=objective_model.maximize,
        products=tuple(
            dict.fromkeys(
                [*reference.products, *(p for p in answer.products if is_from_answer[p[0]] or cluster.has_cost)]
            )
        ),
    )
