"""Binds the parameters that an answer does not define to the tables of external sources."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product

from pytest_optfidelity.errors import UnsupportedAnswer
from pytest_optfidelity.frontends.math.parser.nodes import (
    IndexName,
    Number,
    Range,
    evaluate_constant,
    find_numbers,
    get_literal_member,
)
from pytest_optfidelity.frontends.math.parser.quantifiers import find_free_indices, get_only_index
from pytest_optfidelity.frontends.math.semantics.candidate_model import CandidateModel
from pytest_optfidelity.frontends.math.semantics.data_sources.context import DataContext
from pytest_optfidelity.frontends.math.semantics.data_sources.data_table import DataSource, DataTable, align_labels
from pytest_optfidelity.frontends.math.semantics.data_sources.implied_descriptions import add_implied_descriptions
from pytest_optfidelity.frontends.math.semantics.data_sources.matching import (
    MIN_DESCRIPTION_SCORE,
    SHAPE_SCORE,
    TableMatch,
    is_named_by_concepts,
    score_table,
    select_matches,
)
from pytest_optfidelity.frontends.math.semantics.data_sources.matrix_completion import complete_matrices
from pytest_optfidelity.frontends.math.semantics.data_sources.set_inference import SetInferrer
from pytest_optfidelity.frontends.math.semantics.literal_sets import LiteralSets, get_superset
from pytest_optfidelity.frontends.math.semantics.roles import (
    find_set_keys,
    is_big_m,
)
from pytest_optfidelity.ir.arrays import Member
from pytest_optfidelity.ir.symbolic_model import Index, SymbolKey
from pytest_optfidelity.ir.word_similarity import extract_concepts


def bind_external_data(
    candidate: CandidateModel,
    variables: Collection[SymbolKey],
    sources: Sequence[Callable[[], DataSource]],
    binds_big_m: bool = False,
) -> CandidateModel:
    """Return `candidate` with data from `sources`, which are loaded in order while data is still missing."""
    context = DataContext(add_implied_descriptions(candidate, variables), variables)
    set_inferrer = SetInferrer(context)
    binder = _TableBinder(context, set_inferrer, binds_big_m)
    # A match by name or description in any source takes precedence over a match by shape alone.
    for min_score, load_source in product((MIN_DESCRIPTION_SCORE, SHAPE_SCORE), sources):
        if not binder.find_missing_keys():
            break
        binder.bind_tables(load_source(), min_score)
        set_inferrer.bind_named_sets(load_source())
    for load_source in sources if binder.find_missing_keys() else ():
        binder.broadcast_tables(load_source())
    binder.check_example_entries()
    set_inferrer.infer_missing_sets()
    set_inferrer.infer_missing_counts()
    complete_matrices(context)
    return replace(candidate, values=context.values)


class _TableBinder:
    def __init__(self, context: DataContext, set_inferrer: SetInferrer, binds_big_m: bool) -> None:
        self._context, self._set_inferrer, self._binds_big_m = context, set_inferrer, binds_big_m
        self._literals = LiteralSets(context.values, allows_symbolic_sizes=True)
        self._set_keys = find_set_keys(context.trees)

    def find_missing_keys(self) -> list[SymbolKey]:
        return [
            key
            for key in self._context.uses
            if (not self._context.is_defined(key) or self._may_have_missing_entries(key))
            and (self._binds_big_m or key.arity or key in self._set_keys or not is_big_m(key, self._context.candidate))
        ]

    def _may_have_missing_entries(self, key: SymbolKey) -> bool:
        """Return whether the answer gives values for some entries of the parameter `key` but possibly not for all."""
        context = self._context
        entries = context.values.entries.get(key)
        if not entries or not key.arity or key in context.variables:
            return False
        if context.is_external(key) or not any(reference.find_all(IndexName) for reference, _ in context.uses[key]):
            return False
        if key in context.values.defaults:
            return key in context.values.example_keys
        sizes = [len(self._get_axis_members(key, position) or ()) for position in range(key.arity)]
        return not all(sizes) or len(entries) < math.prod(sizes) - (sizes[0] if key.arity == 2 else 0)

    def check_example_entries(self) -> None:
        """Raise `UnsupportedAnswer` if examples, or a single entry, are the only values of an indexed parameter."""
        context = self._context
        for key in context.uses:
            entry_count = len(context.values.entries.get(key, ()))
            is_example = entry_count == 1 or key in context.values.example_keys
            if (
                is_example
                and self._may_have_missing_entries(key)
                and key not in context.formulas
                and key not in context.values.arrays
            ):
                raise context.get_block(key).make_error(
                    f"expected a value for every entry of `{key.name}`, found {entry_count}", UnsupportedAnswer
                )

    def bind_tables(self, source: DataSource, min_score: float) -> None:
        """Bind missing keys to the tables of `source` that reach `min_score`, in order of increasing arity.

        Scalars can be set sizes, and vectors determine the index sets of matrices.
        """
        context = self._context
        index_nouns = frozenset[str]().union(
            *(noun for nouns in context.candidate.glossary.index_nouns.values() for noun in nouns if len(noun) == 1)
        )
        iterated_keys = {key for _, key in context.memberships}
        missing_keys = [key for key in self.find_missing_keys() if key not in iterated_keys]
        for arity in sorted({key.arity for key in missing_keys}):
            tables = [
                table
                for table in source.tables
                if table.arity == arity and all(table is not match.table for match in context.matches)
            ]
            matches = [
                match
                for key in missing_keys
                if key.arity == arity
                for table in tables
                if (score := score_table(key, context.candidate, table, index_nouns)) >= min_score
                and (score >= MIN_DESCRIPTION_SCORE or not self._is_inlined(table))
                for match in self._iter_alignments(key, table, score)
                if score >= MIN_DESCRIPTION_SCORE or not table.axis_titles or len(match.entries) == len(table.entries)
            ]
            for match in select_matches(matches):
                self._accept_match(match)

    def broadcast_tables(self, source: DataSource) -> None:
        """Bind each missing key to a table of `source` with one axis fewer, repeating its values along that axis."""
        context = self._context
        for key in (key for key in self.find_missing_keys() if key.arity in (1, 2) and not context.is_defined(key)):
            concepts = context.candidate.get_concepts(key)
            member_lists = [self._get_axis_members(key, position) or [] for position in range(key.arity)]
            matches = [
                TableMatch(key, table, entries, [], MIN_DESCRIPTION_SCORE)
                for table in source.tables
                if table.arity == key.arity - 1
                and (table.arity or "bound" in concepts)
                and (table.name == key.name or is_named_by_concepts(table, concepts))
                and all(table is not match.table for match in context.matches)
                for entries in _iter_broadcast_entries(table, member_lists)
            ]
            if len(matches) == 1 and matches[0].entries:
                self._accept_match(matches[0])

    def _is_inlined(self, table: DataTable) -> bool:
        """Return whether `table` has several values other than 0 and 1, and all of them are literals in the model."""
        literals = {number for tree in self._context.trees for number in find_numbers(tree)}
        values = set(table.entries.values()) - {0, 1}
        return len(values) > 1 and values <= literals

    def _iter_alignments(self, key: SymbolKey, table: DataTable, score: float) -> Iterator[TableMatch]:
        """Yield a match for each orientation of `table` that fits the sets of `key`."""
        member_lists = [self._get_axis_members(key, position) for position in range(key.arity)]
        matches = [
            match
            for oriented in (table, table.transpose())[: 1 + (key.arity == 2)]
            if (match := self._align_table(key, oriented, member_lists, score))
        ]
        stated_entries = self._context.values.entries.get(key, {})
        matches = [
            match
            for match in matches
            if len(match.entries) == max(len(other.entries) for other in matches)
            and _extends_entries(match.entries, stated_entries)
        ]
        if len(matches) == 2 and table.axis_titles and member_lists[0] != member_lists[1]:
            fits = [self._count_axis_evidence(key, match.table, member_lists) for match in matches]
            yield from (
                replace(match, table=table) for match, fit in zip(matches, fits, strict=True) if fit == max(fits)
            )
        else:
            yield from (replace(match, table=table) for match in matches[:1])

    def _count_axis_evidence(
        self, key: SymbolKey, table: DataTable, member_lists: Sequence[Sequence[Member] | None]
    ) -> int:
        count = 0
        for position, title in enumerate(table.axis_titles):
            index_names = {get_only_index(reference.children[position]) for reference, _ in self._context.uses[key]}
            nouns = [
                noun
                for name in index_names
                if name
                for noun in self._context.candidate.glossary.index_nouns.get(name, ())
            ]
            count += any(noun & extract_concepts(title) for noun in nouns)
            count += any(
                isinstance(member, str) and member in table.axes[position] for member in member_lists[position] or ()
            )
        return count

    def _align_table(
        self, key: SymbolKey, table: DataTable, member_lists: Sequence[Sequence[Member] | None], score: float
    ) -> TableMatch | None:
        axes = table.axes
        if (
            key.arity == 2
            and member_lists[0] == member_lists[1]
            and set(axes[0]) & set(axes[1])
            and ((member_lists[0] and all(table.is_positional)) or not any(table.is_positional))
        ):
            axes = [list(dict.fromkeys([*axes[0], *axes[1]]))] * 2  # a sparse matrix over one set
        label_maps: list[Mapping[Member, Member]] = []
        all_members = {member for members in member_lists for member in members or ()}
        for labels, members, is_positional in zip(axes, member_lists, table.is_positional, strict=True):
            if is_positional and members and len(members) < len(labels) == len(all_members):
                # The sets of `key` partition the positions, as suppliers and customers partition a cost matrix.
                first = 0 if 0 in all_members else 1
                if all_members == set(range(first, first + len(labels))):
                    label_maps.append({member - first: member for member in members if isinstance(member, int)})
                    continue
            label_map = align_labels(
                labels, members or self._infer_axis_members(key, labels, is_positional), is_positional
            )
            if label_map is None or (
                members
                and key.arity == 1
                and len(label_map) < len(members)
                and key not in self._context.values.defaults
            ):
                return None
            label_maps.append(label_map)
        entries = {
            tuple(label_map[label] for label, label_map in zip(index, label_maps, strict=True)): value
            for index, value in table.entries.items()
            if all(label in label_map for label, label_map in zip(index, label_maps, strict=True))
        }
        return TableMatch(key, table, entries, label_maps, score)

    def _infer_axis_members(self, key: SymbolKey, labels: Sequence[Member], is_positional: bool) -> Sequence[Member]:
        """Return the members for an axis of `key` that has the table `labels` and no listed index set."""
        listed_sets = {
            tuple(members)
            for set_key in self._context.values.formulas
            if len(members := self._literals.get_set_members(set_key) or ()) == len(labels)
        }
        if len(listed_sets) == 1:
            return listed_sets.pop()
        index_names = {name for reference, _ in self._context.uses[key] for name in find_free_indices(reference)}
        ranges = [
            iterable
            for name in index_names
            for iterable in self._context.candidate.index_ranges.get(name, ())
            if isinstance(iterable, Range)
        ]
        first_members = [first for iterable in ranges if (first := evaluate_constant(iterable.children[0])) is not None]
        if not is_positional and not first_members:
            return labels
        uses_zero = any(
            Number(0) in reference.children
            for uses in self._context.uses.values()
            for reference, _ in uses
            if reference.key.arity > 1
        )
        first = 0 if uses_zero or 0 in first_members else 1
        return range(first, first + len(labels))

    def _get_axis_members(self, key: SymbolKey, position: int) -> list[Member] | None:
        """Return the largest listed set that the index at `position` of `key` ranges over."""
        member_lists = []
        literal_members = []
        for reference, scope in self._context.uses[key]:
            index = reference.children[position]
            index_name = get_only_index(index) or ""
            iterables = (
                [scope[index_name]] if index_name in scope else self._context.candidate.index_ranges.get(index_name, ())
            )
            member_lists += [
                members
                for iterable in iterables
                if (members := self._literals.get_range_members(get_superset(iterable)))
            ]
            literal_members += [] if index_name else [get_literal_member(index)]
        if len(literal_members) == len(self._context.uses[key]) and all(
            isinstance(member, int) for member in literal_members
        ):
            return sorted({member for member in literal_members if member is not None})
        return max(member_lists, key=len, default=None)

    def _accept_match(self, match: TableMatch) -> None:
        self._context.values.entries[match.key] = match.entries
        self._context.matches.append(match)
        self._context.record_assumption(match.key, f"is bound to {match.table.origin}")
        for label, member in (item for label_map in match.label_maps for item in label_map.items()):
            if isinstance(label, str) and label != member:
                self._context.values.labels.setdefault(label.lower(), member)
        if match.key.arity == 1:
            self._set_inferrer.infer_sets_from_data(match.key)


def _extends_entries(entries: Mapping[Index, float], stated_entries: Mapping[Index, float]) -> bool:
    """Return whether `entries` are a proper superset of `stated_entries`. An unknown label is matched by its value."""
    return len(entries) > len(stated_entries) and all(
        entries[index] == value
        if index in entries
        else any(isinstance(label, str) for label in index) and value in entries.values()
        for index, value in stated_entries.items()
    )


def _iter_broadcast_entries(table: DataTable, member_lists: Sequence[Sequence[Member]]) -> Iterator[dict[Index, float]]:
    """Yield the entries over `member_lists`, once for each axis that has exactly the labels of `table`."""
    if not table.arity:
        yield dict.fromkeys(product(*member_lists), table.entries[()])
        return
    for position, members in enumerate(member_lists):
        if not table.is_positional[0] and set(members) == set(table.axes[0]):
            yield {index: table.entries[index[position],] for index in product(*member_lists)}
