"""Binds an answer's sets, sizes and indices to the spec's sets."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from pytest_optfidelity.frontends.math.parser.nodes import (
    Add,
    Call,
    Node,
    Number,
    Range,
    Reference,
    evaluate_constant,
    get_relations,
)
from pytest_optfidelity.frontends.math.semantics.candidate_model import CandidateModel
from pytest_optfidelity.frontends.math.semantics.literal_sets import LiteralSets
from pytest_optfidelity.frontends.math.semantics.prose_subsets import (
    FIRST_MEMBER_PHRASE,
    describes_all_but_first,
    find_indicator_parameter,
)
from pytest_optfidelity.frontends.math.semantics.roles import (
    IndexScope,
    find_parameter_by_name,
    find_set_keys,
    iter_memberships,
)
from pytest_optfidelity.frontends.math.semantics.sparse_sets import bind_sparse_sets
from pytest_optfidelity.frontends.math.semantics.variable_evidence import get_declaration_concepts
from pytest_optfidelity.ir.problem import Problem
from pytest_optfidelity.ir.symbolic_model import SymbolKey
from pytest_optfidelity.ir.word_similarity import extract_concepts, normalize_name

# A set that is described with one of these words is not a complete set of the spec.
_SUBSET_WORD = re.compile(r"\b(?:subsets?|exclud\w+|except|other than|without|non|pairs|arcs|edges|not the)\b")
# These concepts occur in descriptions such as "numbered from 1", and identify no set.
_COUNTING_CONCEPTS = extract_concepts("number order which")


class SetBinder:
    def __init__(self, candidate: CandidateModel, problem: Problem, trees: Sequence[Node]) -> None:
        self._candidate, self._problem = candidate, problem
        self.literals = LiteralSets(candidate.values, allows_symbolic_sizes=not problem.sets)
        self._set_concepts = {
            name: extract_concepts(f"{name} {text}") - _COUNTING_CONCEPTS for name, text in problem.sets.items()
        }
        self.bindings: dict[SymbolKey, str] = {}
        # For `V = {0, ..., n}` bound to a spec set: the key of `n`, mapped to the key of `V`.
        self.last_member_keys: dict[SymbolKey, SymbolKey] = {}
        self._index_sets: dict[str, str] = {}
        self.memberships = list(iter_memberships(trees))
        self.keys = {key for key in find_set_keys(trees) if not find_parameter_by_name(key, problem)}
        self.sparse_bindings = bind_sparse_sets(candidate, problem, self.memberships, self.keys)
        self.keys -= self.sparse_bindings.keys()
        for index_names, key in self.memberships:
            for index_name, set_name in zip(
                index_names, self.sparse_bindings[key].sets if key in self.sparse_bindings else (), strict=False
            ):
                self._index_sets.setdefault(index_name or "", set_name)
        # Sets that indices range over, and that only prose defines.
        self._prose_keys = {key for _, key in self.memberships} & self.keys - candidate.values.formulas.keys()
        self.all_but_first = {
            key: name
            for key in self._prose_keys
            for name, text in problem.sets.items()
            if describes_all_but_first(candidate.get_description(key), text)
        }
        self.subset_keys = {
            key
            for key in self._prose_keys
            if problem.sets and (key in self.all_but_first or self._is_declared_subset(key))
        }
        for key in (
            sorted(self.keys, key=lambda key: (key not in candidate.values.formulas, key)) if problem.sets else ()
        ):
            if key not in self.bindings and (name := self._recognize_set(key)):
                self.bind_set(key, name)

    def bind_set(self, key: SymbolKey, name: str) -> None:
        """Bind `key` to the spec's set `name`, unless the answer gives it a formula or another size."""
        candidate = self._candidate
        size = len(self._problem.visible_instance.members[name])
        listed_members = self.literals.get_set_members(key)
        bodies = [body for _, body in candidate.values.formulas.get(key, ())]
        if last_member_key := self._get_last_member_key(bodies, name):
            self.last_member_keys[last_member_key], bodies = key, []
        is_derived = listed_members is None and not all(map(_is_size_formula, bodies))
        is_subset = (
            _SUBSET_WORD.search(candidate.get_description(key)) and key.name != name
        ) or key in self.subset_keys
        is_other = (
            key in self.sparse_bindings
            or key in self.last_member_keys
            or self._has_described_superset(key, name)
            or self._is_scalar_parameter(key, name)
        )
        has_size = candidate.values.entries.get(key, {}).get((), size) == size and (
            listed_members is None or len(listed_members) == size
        )
        if has_size and not (key.arity or is_derived or is_subset or is_other):
            self.bindings[key] = name
            for size_key in (size_key for body in bodies for size_key in body.find_keys() if listed_members is None):
                if size_key not in self.bindings and not find_parameter_by_name(size_key, self._problem):
                    self.bind_set(size_key, name)

    def bind_only_undefined_size(self, parameter_keys: Collection[SymbolKey]) -> None:
        """Bind the only undefined set size to the only unbound set of the spec, if that set indexes no parameter."""
        candidate, problem = self._candidate, self._problem
        known_keys = {*self.bindings, *parameter_keys, *candidate.definitions, *candidate.values.formulas}
        keys = [key for key in self.keys - known_keys if not candidate.values.has_numbers(key)]
        names = [name for name in problem.sets if name not in self.bindings.values()]
        if len(keys) == len(names) == 1 and all(
            names[0] not in parameter.sets for parameter in problem.parameters.values()
        ):
            self.bind_set(keys[0], names[0])

    def _get_last_member_key(self, bodies: Sequence[Node], name: str) -> SymbolKey | None:
        """Return the key of `n` if `bodies` is `{0, ..., n}` and set `name` has a distinguished first member."""
        has_first_member = self._problem.visible_instance.members[name][0] == 0 or FIRST_MEMBER_PHRASE.search(
            self._problem.sets[name]
        )
        match bodies:
            case [Range((Number(0), Reference((), key)))] if has_first_member and key not in self.bindings:
                return key
        return None

    def _is_declared_subset(self, key: SymbolKey) -> bool:
        definition = self._candidate.definitions.get(key)
        if definition is None or (key.name in self._problem.sets and not key.arity):
            return False
        has_subset_relation = get_relations(definition.clause)[-1:] in (("subset",), ("subseteq",))
        return has_subset_relation or find_indicator_parameter(key, definition.text, self._problem) is not None

    def _is_scalar_parameter(self, key: SymbolKey, name: str) -> bool:
        """Return whether the description of `key` matches a scalar count parameter better than the set `name`."""
        concepts = extract_concepts(self._candidate.get_description(key)) - _COUNTING_CONCEPTS
        scalars = (
            get_declaration_concepts(parameter) for parameter in self._problem.parameters.values() if not parameter.sets
        )
        best_overlap = max((len(concepts & scalar) for scalar in scalars if "number" in scalar), default=0)
        return key not in self._prose_keys and best_overlap > max(len(concepts & self._set_concepts[name]), 1)

    def _has_described_superset(self, key: SymbolKey, name: str) -> bool:
        """Return whether another of the answer's sets matches the set `name` and `key` is described as narrower."""

        def is_complete_set(other: SymbolKey) -> bool:
            return other.name == name or self.match_description([self._candidate.get_concepts(other)]) == name

        if key not in self._prose_keys or key.name == name:
            return False
        other_sets = [
            other for other in self.keys - self.subset_keys if other.name[0].isupper() and is_complete_set(other)
        ]
        concepts = extract_concepts(self._candidate.get_description(key))
        is_narrower = any(
            frozenset() < extract_concepts(self._candidate.get_description(other)) < concepts for other in other_sets
        )
        return is_narrower or (bool(other_sets) and not is_complete_set(key))

    def record_index_use(self, index_name: str, iterable: Node | None, name: str) -> None:
        """Record that `index_name`, which ranges over `iterable`, indexes an axis over the spec's set `name`."""
        self._index_sets.setdefault(index_name, name)
        iterable = iterable or next(iter(self._candidate.index_ranges.get(index_name, ())), None)
        keys = iterable.find_keys() if iterable else []
        if len(keys) == 1 and keys[0] in self.keys and keys[0] not in self.bindings:
            self.bind_set(keys[0], name)

    def match_description(self, phrases: Iterable[frozenset[str]]) -> str | None:
        """Return the name of the spec's set that most of `phrases` describe."""
        use_counts: Counter[str] = Counter()
        for phrase in phrases if self._set_concepts else ():
            if name := _get_unique_maximum(
                Counter({name: len(phrase & concepts) for name, concepts in self._set_concepts.items()})
            ):
                use_counts[name] += 1
        return _get_unique_maximum(use_counts)

    def get_range_set(self, iterable: Node, visited_keys: frozenset[SymbolKey] = frozenset()) -> str | None:
        """Return the name of the spec's set that `iterable` is, or is a subset of."""
        for key in iterable.find_keys():
            if name := self.bindings.get(self.last_member_keys.get(key, key)) or self.all_but_first.get(key):
                return name
            if key in self.sparse_bindings and len(self.sparse_bindings[key].sets) == 1:
                return self.sparse_bindings[key].sets[0]
            for _, body in self._candidate.values.formulas.get(key, ()) if key not in visited_keys else ():
                if name := self.get_range_set(body, visited_keys | {key}):
                    return name
        labels = {
            member.lower() for member in self.literals.get_range_members(iterable) or () if isinstance(member, str)
        }
        names = [
            name
            for name, members in self._problem.visible_instance.members.items()
            if labels & {str(member).lower() for member in members}
        ]
        return names[0] if len(names) == 1 else None

    def get_index_set(self, index_name: str | None, scope: IndexScope) -> str | None:
        if index_name is None or not self._set_concepts:
            return None
        iterables = [*filter(None, [scope.get(index_name)]), *self._candidate.index_ranges.get(index_name, ())]
        only_set = next(iter(self._set_concepts)) if len(self._set_concepts) == 1 else None
        return (
            next(filter(None, map(self.get_range_set, iterables)), None)
            or self.match_index_nouns(index_name)
            or self._index_sets.get(index_name)
            or only_set
        )

    def match_index_nouns(self, index_name: str) -> str | None:
        return self.match_description(self._candidate.glossary.index_nouns.get(index_name, ()))

    def _recognize_set(self, key: SymbolKey) -> str | None:
        candidate = self._candidate
        index_names = [
            name
            for name, iterables in candidate.index_ranges.items()
            if any(key in iterable.find_keys() for iterable in iterables)
        ]
        by_nouns = self.match_description(
            noun for name in index_names for noun in candidate.glossary.index_nouns.get(name, ())
        )
        same_name = next(
            (name for name in self._set_concepts if normalize_name(name) == normalize_name(key.name)), None
        )
        by_name = same_name if len(key.name) > 2 or key.name[0].isupper() else None
        # The `n` of "T = {1, ..., n}: weeks" shares the description of `T`.
        owner_keys = [
            owner
            for owner, formulas in candidate.values.formulas.items()
            if _is_size_formula(formulas[0].body) and key in formulas[0].body.find_keys()
        ]
        by_description = self.match_description(map(candidate.get_concepts, (key, *owner_keys)))
        concepts = extract_concepts(candidate.get_description(key))
        resembles_scalar = any(
            concepts & extract_concepts(parameter.description)
            for parameter in self._problem.parameters.values()
            if not parameter.sets
        )
        only_set = next(iter(self._set_concepts)) if len(self._set_concepts) == 1 and not resembles_scalar else None
        return by_description or by_nouns or by_name or only_set


def _is_size_formula(body: Node) -> bool:
    """Return whether `body` only relates a set to its cardinality: `{1, ..., n}`, `{0, ..., n - 1}` or `|I|`."""
    match body:
        case Call((Reference(), *_)) | Range((Number(1), Reference() | Call(), *_)):
            return True
        case Range((Number(0), Add((Reference() | Call(), offset)), *_)):
            return evaluate_constant(offset) == -1
    return False


def _get_unique_maximum(counts: Counter[str]) -> str | None:
    (name, highest), (_, second_highest) = [*counts.most_common(2), ("", 0), ("", 0)][:2]
    return name if highest > second_highest else None
