"""Assigns each symbol of a candidate model its role, and supplies each instance's data under the answer's symbols."""

import calendar
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from itertools import product
from typing import Any

import numpy as np

from pytest_optfidelity.frontends.math.document.blocks import SectionKind
from pytest_optfidelity.frontends.math.document.statements import wrap_statements
from pytest_optfidelity.frontends.math.parser.nodes import (
    Add,
    Call,
    IndexName,
    Label,
    Loop,
    Node,
    Number,
    Range,
    Reference,
    evaluate_constant,
    get_literal_member,
    make_comparison,
    make_loop,
)
from pytest_optfidelity.frontends.math.parser.quantifiers import get_only_index
from pytest_optfidelity.frontends.math.semantics.candidate_model import CandidateModel
from pytest_optfidelity.frontends.math.semantics.data_sources.data_table import align_labels_by_name
from pytest_optfidelity.frontends.math.semantics.literal_sets import get_superset
from pytest_optfidelity.frontends.math.semantics.parameter_binding import ParameterBinder, ParameterBinding
from pytest_optfidelity.frontends.math.semantics.prose_subsets import (
    define_all_but_first,
    define_indicated_subset,
    find_indicator_parameter,
)
from pytest_optfidelity.frontends.math.semantics.roles import (
    collect_needed_formulas,
    find_parameter_by_name,
    get_spec_set_key,
    is_big_m,
)
from pytest_optfidelity.frontends.math.semantics.sparse_sets import define_incidence_set
from pytest_optfidelity.frontends.math.semantics.stated_values import FormulaDefinition, StatedValues
from pytest_optfidelity.ir import symbolic_model as ir
from pytest_optfidelity.ir.arrays import Member
from pytest_optfidelity.ir.problem import Declaration, InstanceData, Problem
from pytest_optfidelity.ir.symbolic_model import Index, SymbolKey
from pytest_optfidelity.ir.word_similarity import extract_concepts, normalize_name

_MONTHS = tuple(month.name.lower() for month in calendar.Month)


class SymbolRole(StrEnum):
    """The role of a symbol. Each value is the `op` of the corresponding IR node."""

    VARIABLE = "variable"
    PARAMETER = "parameter"
    SET = "set"
    BIG_M = "big_m"


class SymbolTable:
    def __init__(
        self,
        candidate: CandidateModel,
        problem: Problem,
        variables: set[SymbolKey],
        fixed_bindings: Mapping[SymbolKey, Declaration],
    ) -> None:
        self.candidate, self.problem, self.variables = candidate, problem, variables
        values = candidate.values
        trees = [
            *candidate.trees,
            *(
                make_loop([name], iterable)
                for name, iterables in candidate.index_ranges.items()
                for iterable in dict.fromkeys(iterables)
            ),
        ]
        trees += _find_sets_referenced_by_cardinality(values, trees) if problem.sets else []
        trees += filter(self._make_known_symbol_filter(trees), wrap_statements(candidate.ambiguous_statements))
        self.formulas = collect_needed_formulas(trees, values, variables)
        self.binder = ParameterBinder(candidate, problem, trees)
        self.sets = self.binder.sets
        data_keys = self._find_data_keys()
        self.bindings = self.binder.bind_parameters(filter(self._can_be_spec_parameter, data_keys), fixed_bindings)
        self.sets.bind_only_undefined_size(self.bindings)
        self.binder.check_free_variables(variables, self.bindings.values())
        self._first_members = self._find_first_members(trees) if problem.sets else {}
        self.stated_labels = dict(values.labels)
        self.stated_parameters = {key: self._get_stated_entries(key) for key in data_keys if values.has_numbers(key)}
        # In "salaries: F: 120, G: 150", `F` is a member that indexes data, and not a parameter.
        for label in {label for entries in self.stated_parameters.values() for index in entries for label in index}:
            if isinstance(label, str) and label.lower() not in self.stated_labels and label.isupper():
                self.stated_parameters.pop(SymbolKey(label), None)
        self.variable_axes = {
            (key, position): members
            for key in variables
            for position in range(key.arity)
            if (members := self._get_listed_axis(key, position))
        }
        self._align_variable_labels()
        self._number_ordered_labels()
        self.stated_sets: dict[SymbolKey, Sequence[Any]] = {}
        for key in [key for key in self.stated_parameters if key in self.bindings]:
            del (self.stated_parameters if self._equals_visible_data(key) else self.bindings)[key]
        self.stated_sets.update([*self._iter_stated_sets(data_keys), *values.sets.items()])
        # A later role overrides an earlier one.
        self.roles = dict.fromkeys(map(get_spec_set_key, [*problem.sets, *problem.sparse]), SymbolRole.SET)
        self.roles |= dict.fromkeys(
            (key for key in data_keys if is_big_m(key, candidate) and key not in self.sets.keys), SymbolRole.BIG_M
        )
        self.roles |= dict.fromkeys([*self.stated_parameters, *self.bindings], SymbolRole.PARAMETER)
        self.roles |= dict.fromkeys(
            [*self.sets.bindings, *self.sets.sparse_bindings, *self.stated_sets], SymbolRole.SET
        )
        self.roles |= dict.fromkeys(variables, SymbolRole.VARIABLE)
        iterables = {loop.iterable for tree in trees for loop in tree.find_all(Loop)}
        member_lists = [
            *map(self.sets.literals.get_range_members, iterables),
            *problem.visible_instance.members.values(),
        ]
        self.member_labels = {member for members in member_lists for member in members or ()}
        self.formulas |= {key: [definition] for key, definition in self._iter_implied_definitions()}

    def _make_known_symbol_filter(self, trees: Sequence[Node]) -> Callable[[Node], bool]:
        """Return a filter for ambiguous statements, which may use stated data but never introduce a symbol."""
        values = self.candidate.values
        known_keys = (
            {key for tree in trees for key in tree.find_keys()} if self.candidate.ambiguous_statements else set()
        )
        return lambda tree: (
            not self.variables.isdisjoint(tree.find_keys())
            and all(
                key in known_keys
                or values.has_numbers(key)
                or find_parameter_by_name(key, self.problem)
                or (
                    key in self.candidate.definitions
                    and self.candidate.definitions[key].section is SectionKind.PARAMETERS
                )
                for key in tree.find_keys()
            )
        )

    def bind_instance(self, instance: InstanceData) -> ir.BoundData:
        problem = self.problem
        members = {name: self._number_members(name, instance) for name in problem.sets}
        label_members = dict(self.stated_labels)
        for key, name in self.sets.bindings.items():
            label_members |= _map_labels(self.sets.literals.get_set_members(key) or (), members[name])
        for name in members:
            label_members |= _map_labels(instance.members[name], members[name])

        def convert_label(member: Member) -> Member:
            return label_members.get(member.lower(), member) if isinstance(member, str) else member

        parameters = {
            key: {tuple(map(convert_label, index)): value for index, value in entries.items()}
            for key, entries in self.stated_parameters.items()
        }
        for key, (parameter, axes) in self.bindings.items():
            array = instance.values[parameter.name]
            if parameter.sparse_axes:
                indices: Iterable[Index] = (
                    tuple(index[axis] for axis in axes)
                    for index in problem.iterate_indices(parameter.axes, instance, members)
                )
            else:
                indices, array = product(*(members[parameter.sets[axis]] for axis in axes)), array.transpose(axes)
            parameters[key] = dict(zip(indices, array.ravel().tolist(), strict=True))
        sets = {get_spec_set_key(name): problem.get_sparse_members(name, instance, members) for name in problem.sparse}
        sets |= {get_spec_set_key(name): set_members for name, set_members in members.items()}
        sets |= {key: members[name] for key, name in self.sets.bindings.items()}
        sets |= {key: sets[get_spec_set_key(sparse_set.name)] for key, sparse_set in self.sets.sparse_bindings.items()}
        sets |= {key: tuple(map(convert_label, set_members)) for key, set_members in self.stated_sets.items()}
        labels = {
            name: dict(zip(set_members, instance.members[name], strict=True)) for name, set_members in members.items()
        }
        return ir.BoundData(sets, parameters, label_members, labels)

    def _find_data_keys(self) -> list[SymbolKey]:
        """Return the keys that are neither variables nor bound sets."""
        excluded_keys = {
            *self.variables,
            *self.sets.bindings,
            *self.sets.sparse_bindings,
            *self.sets.subset_keys,
            *self.sets.last_member_keys,
        }
        keys = [key for key in self.binder.uses if key not in excluded_keys]
        for key in keys if self.problem.sets else ():
            self._bind_described_size(key)
        return [key for key in keys if key not in self.sets.bindings]

    def _bind_described_size(self, key: SymbolKey) -> None:
        """Bind `key` to a spec set if it is described as that set's cardinality, even if no loop uses it."""
        problem, concepts = self.problem, extract_concepts(self.candidate.get_description(key))
        name = self.sets.match_description([concepts]) if "number" in concepts and len(concepts) <= 4 else None
        if not concepts and key.name == "n" and len(problem.sets) == 1:
            name = next(iter(problem.sets))
        has_count_parameter = any(
            not parameter.sets and "number" in extract_concepts(parameter.description)
            for parameter in problem.parameters.values()
        )
        if name and not (
            has_count_parameter or key.arity or is_big_m(key, self.candidate) or find_parameter_by_name(key, problem)
        ):
            self.sets.bind_set(key, name)

    def _can_be_spec_parameter(self, key: SymbolKey) -> bool:
        has_no_formula = (
            key not in self.formulas
            or find_parameter_by_name(key, self.problem)
            or self.candidate.values.has_numbers(key)
        )
        return bool(has_no_formula and (key not in self.sets.keys or self.candidate.get_description(key)))

    def _number_members(self, name: str, instance: InstanceData) -> tuple[Member, ...]:
        labels = instance.members[name]
        if name not in self._first_members and all(isinstance(label, int) for label in labels):
            return labels
        first = self._first_members.get(name, 1)
        return tuple(range(first, first + len(labels)))

    def _find_first_members(self, trees: Sequence[Node]) -> dict[str, int]:
        """Return the first member, 0 or 1, of each spec set that a loop in `trees` enumerates."""
        first_members = {
            self.sets.bindings[key]: 0 for key in self.sets.last_member_keys.values() if key in self.sets.bindings
        }
        for loop in dict.fromkeys(loop for tree in trees for loop in tree.find_all(Loop) if len(loop.names) == 1):
            iterable = loop.iterable
            name, listed = (
                self.sets.get_index_set(loop.names[0], {loop.names[0]: iterable}),
                self.sets.literals.get_range_members(iterable),
            )
            is_window = any(key in self.bindings for key in iterable.find_keys())  # k = 0..L-1, for a length L
            if name is None or is_window or (not isinstance(iterable, Range) and listed is None):
                continue
            size = len(self.problem.visible_instance.members[name])
            first = evaluate_constant(iterable.children[0]) if isinstance(iterable, Range) else None
            ends_before_size = (
                first == 0
                and isinstance(iterable.children[1], Add)
                and evaluate_constant(iterable.children[1].children[-1]) == -1
            )
            if listed == list(range(size)) or ends_before_size:
                first_members[name] = 0
            elif first == 1 and listed in (None, list(range(1, size + 1))):
                first_members.setdefault(name, 1)
        return first_members

    def _get_stated_entries(self, key: SymbolKey) -> dict[Index, float]:
        values = self.candidate.values
        if key in values.arrays:
            array = np.array(values.arrays[key], float)
            axes = [
                self._get_axis_members(key, position, size) or self._get_default_axis(key, position, size)
                for position, size in enumerate(array.shape)
            ]
            return dict(zip(product(*axes), array.ravel().tolist(), strict=True))
        # `c_A` and `c_B` are the entries for the listed members 1 and 2.
        for position, labels in enumerate(list(dict.fromkeys(axis)) for axis in zip(*values.entries[key], strict=True)):
            members = self._get_axis_members(key, position, len(labels)) if not self.problem.sets else None
            if members and all(isinstance(member, int) for member in members):
                self.stated_labels = _map_labels(labels, members) | self.stated_labels
            elif members and set(labels).isdisjoint(members) and (mapping := align_labels_by_name(labels, members)):
                self.stated_labels = _map_labels(list(mapping), list(mapping.values())) | self.stated_labels
        return values.entries[key]

    def _get_axis_members(self, key: SymbolKey, position: int, size: int) -> Sequence[Member] | None:
        """Return the `size` members that the index at `position` of `key` ranges over, if the answer lists them."""
        for reference, scope in self.binder.uses[key]:
            index_name = get_only_index(reference.children[position]) or ""
            for iterable in [*filter(None, [scope.get(index_name)]), *self.candidate.index_ranges.get(index_name, ())]:
                listed = self.sets.literals.get_range_members(iterable)
                if listed is not None and len(listed) == size:
                    return listed
                if (
                    isinstance(iterable, Range)
                    and iterable.children[0] == Number(0)
                    and isinstance(iterable.children[1], Add)
                ):
                    return range(size)
        return None

    def _get_listed_axis(self, key: SymbolKey, position: int) -> list[Member]:
        """Return the members of axis `position` of `key`, or an empty list unless all its index sets are listed."""
        members: dict[Member, None] = {}
        for reference, scope in self.binder.uses[key] if not self.problem.sets else ():
            index = reference.children[position]
            if not isinstance(index, IndexName):
                continue
            if index.name not in scope and any(
                len(names) > 1 and index.name in names for names, _ in self.sets.memberships
            ):
                return []
            for iterable in (
                [scope[index.name]] if index.name in scope else self.candidate.index_ranges.get(index.name, ())
            ):
                if (listed := self.sets.literals.get_range_members(get_superset(iterable))) is None:
                    return []
                members |= dict.fromkeys(listed)
        return list(members)

    def _align_variable_labels(self) -> None:
        """Map the literal indices of each variable to the listed members of its axis, by name or by position."""
        for (key, position), members in self.variable_axes.items():
            indices = (reference.children[position] for reference, _ in self.binder.uses[key])
            literals = list(
                dict.fromkeys(
                    member
                    for index in indices
                    if isinstance(index, Label | Number) and (member := get_literal_member(index)) is not None
                )
            )
            members_by_name = {normalize_name(member): member for member in members if isinstance(member, str)}
            for literal in literals:  # `x_{brown rice}` for the member `BrownRice`
                if isinstance(literal, str) and "_" in literal and normalize_name(literal) in members_by_name:
                    self.stated_labels.setdefault(literal.lower(), members_by_name[normalize_name(literal)])
            if set(literals) == set(range(1, len(members) + 1)):
                self.stated_labels = _map_labels(members, range(1, len(members) + 1)) | self.stated_labels
            elif (
                literals
                and set(literals).isdisjoint(members)
                and (len(literals) == len(members) or isinstance(members[0], str))
                and (mapping := align_labels_by_name(literals, members))
            ):
                self.stated_labels = _map_labels(list(mapping), list(mapping.values())) | self.stated_labels

    def _number_ordered_labels(self) -> None:
        """Number the labels of a listed set from 1 if a variable has a shifted index over it, such as `t - 1`."""
        for reference, scope in (use for key in self.variables if key.arity for use in self.binder.uses[key]):
            for index in reference.children:
                if isinstance(index, Add) and (name := get_only_index(index)) and not self.problem.sets:
                    iterable = scope.get(name) or next(iter(self.candidate.index_ranges.get(name, ())), index)
                    members = self.sets.literals.get_range_members(get_superset(iterable)) or ()
                    if members and all(isinstance(member, str) for member in members):
                        numbers = _map_labels(members, range(1, len(members) + 1)) | dict.fromkeys(
                            _find_previous_month(str(members[0])), 0
                        )
                        aliases = {
                            label: numbers.get(str(member).lower(), member)
                            for label, member in self.stated_labels.items()
                        }
                        self.stated_labels = aliases | numbers | _map_labels(members, range(1, len(members) + 1))

    def _get_default_axis(self, key: SymbolKey, position: int, size: int) -> range:
        first = self._first_members.get(self.binder.infer_shape(key)[position] or "", 1)
        return range(first, first + size)

    def _equals_visible_data(self, key: SymbolKey) -> bool:
        stated, data = self.stated_parameters[key], self.bind_instance(self.problem.visible_instance)
        visible = data.parameters[key]
        renumbered = {
            tuple(data.members.get(str(member).lower(), member) for member in index): value
            for index, value in stated.items()
        }
        # If the answer uses labels of its own, the order of the values identifies the entries.
        return renumbered.items() <= visible.items() or list(stated.values()) == list(visible.values())

    def _iter_stated_sets(self, data_keys: Iterable[SymbolKey]) -> Iterator[tuple[SymbolKey, list[Member]]]:
        """Yield each set in `data_keys` with the members that the answer lists, or that index its stated data."""
        for key in filter(self.sets.keys.__contains__, data_keys):
            if (listed := self.sets.literals.get_set_members(key)) is not None:
                yield key, listed
            elif not any(key in known for known in (self.stated_parameters, self.bindings, self.formulas)):
                index_names = [
                    name for name, iterables in self.candidate.index_ranges.items() if key in iterables[0].find_keys()
                ]
                if members := next(filter(None, map(self.get_indexed_members, index_names)), None):
                    yield key, members

    def find_partial_range(self, index_name: str, tree: Node) -> Node | None:
        """Return the declared partial range of a variable that `index_name` indexes in `tree`, or None.

        A variable that is referenced with a literal index, such as `u_1`, is skipped.
        """
        for key, (iterable, _) in self.candidate.partial_ranges.items():
            if (
                key in self.variables
                and Reference((IndexName(index_name),), key) in tree.walk_tree()
                and all(reference.find_all(IndexName) for reference, _ in self.binder.uses[key])
                and self.roles.keys() >= set(iterable.find_keys())
            ):
                return iterable
        return None

    def get_indexed_members(self, index_name: str) -> list[Member]:
        """Return the members of the first axis of the answer's own data that `index_name` indexes."""
        for key, entries in self.stated_parameters.items():
            for reference, _ in self.binder.uses[key]:
                if IndexName(index_name) in reference.children:
                    position = reference.children.index(IndexName(index_name))
                    return list(dict.fromkeys(index[position] for index in entries))
        return []

    def _iter_implied_definitions(self) -> Iterator[tuple[SymbolKey, FormulaDefinition]]:
        """Yield the definitions that follow from a description or a naming convention."""
        sets, problem = self.sets, self.problem
        arc_keys = [get_spec_set_key(name) for name, sparse_set in problem.sparse.items() if len(sparse_set.sets) == 2]
        arc_keys = arc_keys or list(
            {key for index_names, key in sets.memberships if len(index_names) == 2 and not key.arity}
        )
        for key in sorted(sets.keys) if len(arc_keys) == 1 else ():
            if definition := define_incidence_set(key, self.candidate, arc_keys[0], sets.memberships):
                self.bindings.pop(key, None)
                yield key, definition
        for key, set_key in sets.last_member_keys.items():
            yield key, FormulaDefinition((), Add((Call((Reference((), set_key),), "len"), Number(-1.0))))
        for key in sorted(sets.subset_keys - self.roles.keys()):
            if key in sets.all_but_first:
                yield key, define_all_but_first(sets.all_but_first[key])
            elif indicator := find_indicator_parameter(key, self.candidate.get_description(key), problem):
                member_sets = [name for name in indicator.sets if name not in self.binder.infer_shape(key)]
                if len(member_sets) == 1:
                    indicator_key = SymbolKey(f"indicator {indicator.name}", len(indicator.sets))
                    self.bindings[indicator_key] = ParameterBinding(indicator, tuple(range(indicator_key.arity)))
                    self.roles[indicator_key] = SymbolRole.PARAMETER
                    yield key, define_indicated_subset(indicator, indicator_key, member_sets[0])


def _find_previous_month(label: str) -> list[str]:
    """Return the lowercase spellings of the month before `label`, or an empty list if `label` is no month."""
    for previous, month in zip((_MONTHS[-1], *_MONTHS), _MONTHS, strict=False):
        if len(label) > 2 and month.startswith(label.lower()):
            return [previous, previous[:3]]
    return []


def _map_labels(labels: Sequence[Member], members: Sequence[Member]) -> dict[str, Member]:
    return {label.lower(): member for label, member in zip(labels, members, strict=False) if isinstance(label, str)}


def _find_sets_referenced_by_cardinality(values: StatedValues, trees: Sequence[Node]) -> list[Node]:
    """Return a loop over each range-defined set in `values` that `trees` reference only by its cardinality."""
    ranges = {
        key: formulas[0].body
        for key, formulas in values.formulas.items()
        if isinstance(formulas[0].body, Range) and not key.arity
    }
    equations = {make_comparison(Reference((), key), "=", body) for key, body in ranges.items()}
    other_trees = [tree for tree in trees if ranges and equations.isdisjoint(tree.children[:1])]
    used_names = {key.name for tree in other_trees for key in tree.find_keys()} | {
        label.text for tree in other_trees for label in tree.find_all(Label)
    }
    return [
        make_loop([""], Reference((), key))
        for key, body in ranges.items()
        if key.name not in used_names and any(size_key.name in used_names for size_key in body.find_keys())
    ]
