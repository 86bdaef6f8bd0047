"""Lowers the formulas that define parameters and sets, and infers the ranges of indices that have none."""

import math
from collections.abc import Iterator, Sequence

from pytest_optfidelity.errors import UnreadableAnswer
from pytest_optfidelity.frontends.math.lowering.expressions import ExpressionLowerer
from pytest_optfidelity.frontends.math.parser.nodes import (
    Add,
    Aggregate,
    Cases,
    Comparison,
    IndexName,
    ListLiteral,
    Multiply,
    Negate,
    Node,
    Range,
    Reference,
    SetOperation,
)
from pytest_optfidelity.frontends.math.parser.quantifiers import find_free_indices, get_only_index
from pytest_optfidelity.frontends.math.semantics.cyclic_indices import find_cyclic_axes
from pytest_optfidelity.frontends.math.semantics.roles import get_spec_set_key
from pytest_optfidelity.frontends.math.semantics.symbol_table import SymbolRole, SymbolTable
from pytest_optfidelity.ir import symbolic_model as ir
from pytest_optfidelity.ir.symbolic_model import SymbolKey


class SymbolLowerer:
    """Extends `symbols.roles` with each symbol whose formula can be lowered."""

    def __init__(self, symbols: SymbolTable) -> None:
        self.symbols = symbols
        self.expressions = ExpressionLowerer(
            symbols.roles, self._infer_range, symbols.member_labels, find_cyclic_axes(symbols)
        )
        self.definitions: dict[SymbolKey, ir.Definition] = {}
        for key in symbols.formulas:
            self._define_symbol(key, frozenset())
        for key, value in symbols.candidate.values.defaults.items():
            if key in symbols.stated_parameters and key not in self.definitions and math.isfinite(value):
                self.definitions[key] = ir.Definition(
                    tuple(f"#{position}" for position in range(key.arity)), ir.make_number(value)
                )

    def _define_symbol(self, key: SymbolKey, pending_keys: frozenset[SymbolKey]) -> None:
        """Define `key` by its first formula that can be lowered. `pending_keys` prevents cyclic recursion."""
        symbols = self.symbols
        known_tables = (
            self.definitions,
            pending_keys,
            symbols.bindings,
            symbols.sets.bindings,
            symbols.sets.sparse_bindings,
            symbols.stated_sets,
        )
        if any(key in table for table in known_tables):
            return
        for indices, body in symbols.formulas.get(key, ()):
            for other_key in body.find_keys():
                self._define_symbol(other_key, pending_keys | {key})
            is_set = self._is_set_formula(key, body)
            try:
                lowered = self.expressions.lower_collection(body) if is_set else self.expressions.lower_term(body)
            except UnreadableAnswer:
                continue
            if not lowered.collect_values("big_m") and set(find_free_indices(body)) <= set(indices):
                self.definitions[key] = ir.Definition(indices, lowered)
                symbols.roles[key] = SymbolRole.SET if is_set else SymbolRole.PARAMETER
                if not key.arity:
                    symbols.stated_parameters.pop(key, None)
                return

    def _is_set_formula(self, key: SymbolKey, body: Node) -> bool:
        match body:
            case (
                Range()
                | SetOperation()
                | ListLiteral()
                | Aggregate(function="set")
                | Add((*_, Negate((ListLiteral(),))))
            ):
                return True
            case Cases((_, value, *_)):
                return self._is_set_formula(key, value)
            case Reference(_, other_key):
                return self.symbols.roles.get(other_key) is SymbolRole.SET and key in self.symbols.sets.keys
            case Multiply((first, *_, last)):
                is_product = (
                    isinstance(first, Reference)
                    and self.symbols.roles.get(first.key) is SymbolRole.SET
                    and isinstance(last, Reference)
                )
                return key in self.symbols.sets.keys and (is_product or bool(last.find_all(ListLiteral)))
        return False

    def _infer_range(self, index_name: str, tree: Node) -> ir.Node:
        symbols = self.symbols
        axes = [
            (reference.key, position)
            for reference in tree.find_all(Reference)
            for position, index in enumerate(reference.children)
            if get_only_index(index) == index_name
        ]
        if not isinstance(tree, Comparison) and (partial_range := symbols.find_partial_range(index_name, tree)):
            return self.expressions.lower_collection(partial_range)
        for key, position in axes:
            if binding := symbols.bindings.get(key):
                return _make_spec_set(binding.parameter.sets[binding.axes[position]])
        used_indices = [ir.Node("used", (), axis) for axis in axes if axis[0] in symbols.variables]
        if (
            used_indices
            and isinstance(tree, Comparison)
            and len({key for key in tree.find_keys() if key.arity or key in symbols.variables}) == 1
            and not tree.find_all(Aggregate)
        ):
            return used_indices[0]  # a bound applies to every entry that the model uses
        if name := next(filter(None, (symbols.binder.infer_shape(key)[position] for key, position in axes)), None):
            return _make_spec_set(name)
        for iterable in self._iter_default_ranges(index_name, axes):
            if isinstance(iterable, ListLiteral) or all(key in symbols.roles for key in iterable.find_keys()):
                return self.expressions.lower_collection(iterable)
        if members := symbols.get_indexed_members(index_name):
            symbols.stated_sets[SymbolKey(f"range {index_name}")] = members
            return ir.Node("set", (), SymbolKey(f"range {index_name}"))
        if used_indices:
            return used_indices[0]
        if name := symbols.sets.get_index_set(index_name, {}):
            return _make_spec_set(name)
        raise UnreadableAnswer(f"expected a range for index `{index_name}`")

    def _iter_default_ranges(self, index_name: str, axes: Sequence[tuple[SymbolKey, int]]) -> Iterator[Node]:
        """Yield the ranges of `index_name` elsewhere in the answer, then those of other indices on the same axes."""
        yield from self.symbols.candidate.index_ranges.get(index_name, ())
        for key, position in axes:
            for reference, scope in self.symbols.binder.uses.get(key, ()):
                index = reference.children[position]
                if (
                    isinstance(index, IndexName)
                    and isinstance(scope.get(index.name), Reference)
                    and not scope[index.name].children
                ):
                    yield scope[index.name]


def _make_spec_set(name: str) -> ir.Node:
    return ir.Node("set", (), get_spec_set_key(name))
