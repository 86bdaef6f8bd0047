"""Infers the members of the sets that an answer does not list, from its code and from the data that they index."""

import itertools
import math
import operator
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pytest_optfidelity.frontends.math.parser.nodes import (
    Add,
    Cases,
    IndexName,
    Label,
    ListLiteral,
    Negate,
    Node,
    Number,
    Range,
    Reference,
    TupleLiteral,
    get_relations,
    make_comparison,
)
from pytest_optfidelity.frontends.math.parser.quantifiers import get_only_index
from pytest_optfidelity.frontends.math.semantics.data_sources.context import DataContext
from pytest_optfidelity.frontends.math.semantics.data_sources.data_table import DataSource
from pytest_optfidelity.frontends.math.semantics.literal_sets import LiteralSets, get_superset
from pytest_optfidelity.frontends.math.semantics.stated_values import FormulaDefinition
from pytest_optfidelity.ir.arrays import Member
from pytest_optfidelity.ir.symbolic_model import Index, SymbolKey
from pytest_optfidelity.ir.word_similarity import extract_concepts

_COUNT_CONCEPTS = extract_concepts("total number")


class SetInferrer:
    def __init__(self, context: DataContext) -> None:
        self._context = context

    def bind_named_sets(self, source: DataSource) -> None:
        for key in dict.fromkeys(key for _, key in self._context.memberships):
            if not self._context.is_defined(key) and not key.arity:
                self._bind_named_set(key, source)
            elif not self._context.is_defined(key) and key.arity == 1 and key not in self._context.values.formulas:
                self._bind_indexed_set(key, source)

    def _bind_indexed_set(self, key: SymbolKey, source: DataSource) -> None:
        """Bind the indexed set `key` to the only indexed set of `source` that matches its range and description."""
        context = self._context
        reference, scope = context.uses[key][0]
        index_name = get_only_index(reference) or ""
        iterable = scope.get(index_name) or next(iter(context.candidate.index_ranges.get(index_name, ())), reference)
        members = LiteralSets(context.values, allows_symbolic_sizes=True).get_range_members(iterable) or ()
        candidates = {
            name: indexed_set
            for name, indexed_set in source.indexed_sets.items()
            if set(indexed_set.member_lists) == set(members)
        }
        concepts = context.candidate.get_concepts(key)
        names = [name for name in candidates if name == key.name] or [
            name
            for name, indexed_set in candidates.items()
            if extract_concepts(f"{name} {indexed_set.comment}") & concepts
        ]
        if len(names) != 1:
            return
        cases = [
            part
            for label, items in candidates[names[0]].member_lists.items()
            for part in (
                make_comparison(IndexName("#0"), "=", _make_literal(label)),
                ListLiteral(tuple(map(_make_literal, items))),
            )
        ]
        context.values.formulas[key] = [FormulaDefinition(("#0",), Cases(tuple(cases)))]
        context.record_assumption(key, f"is bound to `{names[0]}` in the answer's code")

    def _bind_named_set(self, key: SymbolKey, source: DataSource) -> None:
        """Bind the set `key` to the only list in `source` that matches its name or description, with aligned labels."""
        tuple_size = max(len(index_names) for index_names, set_key in self._context.memberships if set_key == key)
        concepts = self._context.candidate.get_concepts(key)
        lists = {
            name: members
            for name, members in source.sets.items()
            if all(np.size(member) == tuple_size for member in members)
        }
        names = [name for name in lists if name == key.name] or [
            name for name in lists if frozenset() < extract_concepts(name) <= concepts
        ]
        is_inferable = tuple_size == 1 and any(self._get_indexed_members(name) for name in self._get_index_names(key))
        if len(names) != 1 or is_inferable:
            return
        label_map = next((match.label_maps[0] for match in self._context.matches if match.key.arity == tuple_size), {})
        self._context.values.sets[key] = tuple(
            tuple(label_map.get(label, label) for label in member)
            if isinstance(member, tuple)
            else label_map.get(member, member)
            for member in lists[names[0]]
        )
        self._context.record_assumption(key, f"is bound to `{names[0]}` in the answer's code")

    def infer_missing_sets(self) -> None:
        """Infer the members of each undefined set or size from the data that it indexes."""
        for key in list(self._context.values.entries):
            if key in self._context.uses and key not in self._context.variables:
                self.infer_sets_from_data(key)
        pair_sets = [
            members for members in self._context.values.sets.values() if members and isinstance(members[0], tuple)
        ]
        for index_names, key in self._context.memberships:
            if (
                len(index_names) == 1
                and len(pair_sets) == 1
                and not self._context.is_defined(key)
                and self._is_complete_set(key)
            ):
                self._context.values.sets[key] = tuple(dict.fromkeys(itertools.chain.from_iterable(pair_sets[0])))

    def infer_missing_counts(self) -> None:
        """Assign a set's cardinality to each undefined scalar described as its count, and to an undescribed `n`."""
        context = self._context
        candidate, literals = context.candidate, LiteralSets(context.values, allows_symbolic_sizes=True)
        for key in [key for key in context.uses if not key.arity and not context.is_defined(key)]:
            concepts = extract_concepts(candidate.get_description(key))
            counted_concepts = concepts - _COUNT_CONCEPTS
            sizes = {
                max(len(literals.get_range_members(get_superset(iterable)) or ()) for iterable in iterables)
                for name, iterables in candidate.index_ranges.items()
                if ("number" in concepts and counted_concepts in candidate.glossary.index_nouns.get(name, ()))
                or (key.name == "n" and not concepts)
            }
            if len(sizes) == 1 and (size := sizes.pop()):
                context.values.entries[key] = {(): float(size)}
                context.record_assumption(key, f"is the set size {size}")

    def infer_sets_from_data(self, data_key: SymbolKey) -> None:
        for reference, scope in self._context.uses[data_key]:
            index_names = tuple(index.name if isinstance(index, IndexName) else None for index in reference.children)
            for member_names, key in self._context.memberships:
                if (
                    len(index_names) > 1
                    and (member_names == index_names or self._is_only_tuple_set(key, len(index_names)))
                    and not self._context.is_defined(key)
                    and not key.arity
                ):
                    self._define_tuple_set(key, self._context.values.entries[data_key])
            for index_name in filter(None, index_names):
                for iterable in (
                    [scope[index_name]]
                    if index_name in scope
                    else self._context.candidate.index_ranges.get(index_name, ())
                ):
                    self._define_range(get_superset(iterable), self._get_indexed_members(index_name))

    def _is_only_tuple_set(self, key: SymbolKey, tuple_size: int) -> bool:
        return {set_key for names, set_key in self._context.memberships if len(names) == tuple_size} == {key}

    def _define_tuple_set(self, key: SymbolKey, entries: Mapping[Index, float]) -> None:
        is_dense = len(entries) == math.prod(len(set(axis)) for axis in zip(*entries, strict=True))
        is_square = set(map(operator.itemgetter(0), entries)) == set(map(operator.itemgetter(1), entries))
        self._context.values.sets[key] = tuple(
            index for index, value in entries.items() if value or not (is_dense and is_square)
        )
        self._context.record_assumption(key, "consists of the index tuples of the data")

    def _define_range(self, iterable: Node, members: Sequence[Member]) -> None:
        match iterable:
            case Reference((), key) if key in self._context.formulas and isinstance(
                self._context.formulas[key][0].body, Range
            ):
                self._define_range(self._context.formulas[key][0].body, members)
            case Reference((), key) if not self._context.is_defined(key) and members and self._is_complete_set(key):
                are_numbers = all(isinstance(member, int) for member in members)
                self._context.values.sets[key] = tuple(sorted(members) if are_numbers else members)
            case Range(
                (Number(1), Reference((), key)) | (Number(0), Add((Reference((), key), Negate((Number(1),)))))
            ) if not self._context.is_defined(key):
                self._context.values.entries[key] = {(): float(len(members))}

    def _is_complete_set(self, key: SymbolKey) -> bool:
        """Return whether the set `key` is not described as a subset and is the most used set of its indices."""
        definition = self._context.candidate.definitions.get(key)
        is_subset = definition is not None and (
            "subset" in definition.text or get_relations(definition.clause)[:1] in (("subset",), ("subseteq",))
        )
        index_names = self._get_index_names(key)
        other_keys = {
            other
            for names, other in self._context.memberships
            if len(names) == 1 and names[0] in index_names and other != key and other not in self._context.formulas
        }
        use_counts = Counter(other for _, other in self._context.memberships)
        return not is_subset and all(
            use_counts[other] < use_counts[key] and other not in self._context.values.sets for other in other_keys
        )

    def _get_index_names(self, set_key: SymbolKey) -> set[str]:
        return {names[0] for names, key in self._context.memberships if key == set_key and len(names) == 1 and names[0]}

    def _get_indexed_members(self, index_name: str) -> list[Member]:
        """Return the members of the first data axis that `index_name` indexes."""
        for key, entries in sorted(self._context.values.entries.items(), key=lambda item: item[0].arity):
            for reference, _ in self._context.uses.get(key, ()) if key not in self._context.variables else ():
                if IndexName(index_name) in reference.children:
                    axes = [list(dict.fromkeys(labels)) for labels in zip(*entries, strict=True)]
                    is_square = (
                        len(axes) == 2
                        and bool(set(axes[0]) & set(axes[1]))
                        and len(entries) < len(axes[0]) * len(axes[1])
                    )
                    return (
                        list(dict.fromkeys([*axes[0], *axes[1]]))
                        if is_square
                        else axes[reference.children.index(IndexName(index_name))]
                    )
        return []


def _make_literal(member: Any) -> Node:
    if isinstance(member, tuple):
        return TupleLiteral(tuple(map(_make_literal, member)))
    return Label(member) if isinstance(member, str) else Number(float(member))
