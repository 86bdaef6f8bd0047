"""Binds an answer's parameters to the spec's data on positive evidence: name, stated values, description and shape.

The resulting verdict is never evidence, since that would accept an answer that swaps weight and value.
"""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import pairwise, permutations
from typing import NamedTuple

import numpy as np

from pytest_optfidelity.errors import AmbiguousAnswer
from pytest_optfidelity.frontends.math.document.blocks import TextBlock
from pytest_optfidelity.frontends.math.parser.nodes import Node, get_key
from pytest_optfidelity.frontends.math.parser.quantifiers import get_only_index
from pytest_optfidelity.frontends.math.semantics.candidate_model import CandidateModel
from pytest_optfidelity.frontends.math.semantics.roles import collect_uses, find_parameter_by_name, is_big_m
from pytest_optfidelity.frontends.math.semantics.set_binding import SetBinder
from pytest_optfidelity.frontends.math.semantics.variable_evidence import get_declaration_concepts
from pytest_optfidelity.ir.problem import Declaration, Problem
from pytest_optfidelity.ir.symbolic_model import SymbolKey
from pytest_optfidelity.ir.word_similarity import are_contradictory, extract_concepts

NAME_CONCEPT_WEIGHT = 2.0
EQUAL_VALUES_SCORE = 4.0
# The score difference that the best parameter needs over the second best.
MIN_SCORE_MARGIN = 0.25
_FORWARD_ORDER = re.compile(r"\b(?:before|preced\w+|followed by|ahead|to|then)\b|->")
_REVERSE_ORDER = re.compile(r"\b(?:after|follows|behind)\b")
# Words for a share and for its complement. A description with one does not match a parameter with the other.
_LOSS_WORD = re.compile(r"\b(?:los[st]\w*|spoil\w*|wast\w+|scrap\w*|defect\w*|decay\w*|evaporat\w+|fail\w*|shrink\w*)")
_YIELD_WORD = re.compile(r"\b(?:surviv\w+|retain\w*|retention|remain\w*|yield\w*|usable|intact|unspoil\w+|kept|keeps?)")


class ParameterBinding(NamedTuple):
    parameter: Declaration
    # The parameter's axis for each index of the symbol.
    axes: tuple[int, ...]


class AmbiguousBindingError(AmbiguousAnswer):
    """The symbol `key` matches each of `parameters` with a similar score."""

    key: SymbolKey
    parameters: Sequence[Declaration]


class ParameterBinder:
    def __init__(self, candidate: CandidateModel, problem: Problem, trees: Sequence[Node]) -> None:
        self._candidate, self._problem = candidate, problem
        self.sets = SetBinder(candidate, problem, trees)
        self.uses = collect_uses(trees)

    def bind_parameters(
        self, keys: Iterable[SymbolKey], fixed_choices: Mapping[SymbolKey, Declaration]
    ) -> dict[SymbolKey, ParameterBinding]:
        """Return the bindings of `keys`. Raise `AmbiguousBindingError` for a tie not resolved by `fixed_choices`."""
        keys = sorted(keys) if self._problem.parameters else []
        chosen = {key: parameter for key in keys if (parameter := find_parameter_by_name(key, self._problem))}
        self._record_index_uses(chosen)
        scores = {key: self._score_parameters(key) for key in keys if key not in chosen and key not in fixed_choices}
        chosen |= fixed_choices
        while choice := _select_max_margin_binding(scores, chosen.values()):
            chosen[choice[0]] = choice[1]
            del scores[choice[0]]
        for key, key_scores in scores.items():
            ranked_parameters = _rank_unbound_parameters(key_scores, chosen.values())
            if len(ranked_parameters) > 1 and not self._candidate.values.has_numbers(key):
                error = self._get_block(key).make_error(
                    f"`{key.name}` could be `{ranked_parameters[0].name}` or `{ranked_parameters[1].name}`",
                    AmbiguousBindingError,
                )
                error.key, error.parameters = key, ranked_parameters
                raise error
        self._record_index_uses(chosen)
        return {key: ParameterBinding(parameter, self._match_axes(key, parameter)) for key, parameter in chosen.items()}

    def check_free_variables(self, variables: Iterable[SymbolKey], bindings: Iterable[ParameterBinding]) -> None:
        """Raise `AmbiguousAnswer` if a variable with no domain and no cost could be an unused parameter."""
        candidate, bound_parameters = self._candidate, {binding.parameter for binding in bindings}
        settled_keys = {
            get_key(statement.bounded_reference) or statement.left_key for statement in candidate.statements
        }
        for key in (
            sorted(set(variables) - settled_keys - set(candidate.objective.find_keys()))
            if self._problem.parameters
            else ()
        ):
            if key in candidate.definitions and "variable" not in candidate.get_description(key):
                # As a variable in only one statement, it would merely make that statement vacuous.
                occurs_once = (
                    sum(key in statement.body.find_keys() for statement in candidate.statements if statement.body) == 1
                )
                for parameter, score in self._score_parameters(key).items():
                    if (score >= 1 or occurs_once) and parameter not in bound_parameters:
                        raise self._get_block(key).make_error(
                            f"`{key.name}` could be a variable or the parameter `{parameter.name}`", AmbiguousAnswer
                        )

    def infer_shape(self, key: SymbolKey) -> tuple[str | None, ...]:
        """Return the spec's set for each index of `key`, from its definition or else from its uses."""
        definition = self._candidate.definitions.get(key)
        shape: list[str | None] = []
        for position in range(key.arity):
            uses = self.uses.get(key, ()) if self._problem.sets else ()
            set_counts = Counter(
                self.sets.get_index_set(get_only_index(reference.children[position]), scope)
                for reference, scope in uses
            )
            name = next((name for name, _ in set_counts.most_common() if name), None)
            if (
                definition
                and self._problem.sets
                and (index_name := get_only_index(definition.reference.children[position]))
            ):
                nouns = re.findall(rf"([a-z]{{3,}}) \(? ?@{re.escape(index_name)}\b", definition.shared_text)
                name = (
                    self.sets.match_description(map(extract_concepts, nouns))
                    or self.sets.get_index_set(index_name, {})
                    or name
                )
            shape.append(name)
        return tuple(shape)

    def _record_index_uses(self, chosen: Mapping[SymbolKey, Declaration]) -> None:
        for key, parameter in sorted(chosen.items(), key=lambda item: item[0].arity):
            if len(set(parameter.sets)) == 1 or find_parameter_by_name(key, self._problem):
                for reference, scope in self.uses.get(key, ()):
                    for index, set_name in zip(reference.children, parameter.sets, strict=True):
                        if index_name := get_only_index(index):
                            self.sets.record_index_use(index_name, scope.get(index_name), set_name)

    def _score_parameters(self, key: SymbolKey) -> dict[Declaration, float]:
        """Score each parameter whose shape fits `key` and that the answer's description does not contradict."""
        candidate, problem = self._candidate, self._problem
        description, shape = candidate.get_description(key), Counter(filter(None, self.infer_shape(key)))
        concepts = candidate.get_concepts(key) - {
            concept for name in shape for concept in extract_concepts(problem.sets[name])
        }
        parameter_concepts = {
            parameter: get_declaration_concepts(parameter)
            for parameter in problem.parameters.values()
            if len(parameter.sets) == key.arity and shape <= Counter(parameter.sets)
        }
        concept_counts = Counter(itertools.chain.from_iterable(parameter_concepts.values()))
        stated_values = self._count_stated_values(key)
        scores = {}
        for parameter, all_concepts in parameter_concepts.items():
            name_concepts = extract_concepts(parameter.name)
            score = sum(
                (NAME_CONCEPT_WEIGHT if concept in name_concepts else 1) / concept_counts[concept]
                for concept in concepts & all_concepts
            )
            is_contradicted = are_contradictory(concepts, name_concepts) or are_contradictory(concepts, all_concepts)
            if is_contradicted or (is_big_m(key, candidate) and not re.search("large|big", parameter.description)):
                continue
            if stated_values is not None:
                # One equal number is weak evidence, unless the answer gives no description.
                visible_values = Counter(problem.visible_instance.values[parameter.name].ravel().tolist())
                if stated_values <= visible_values and (key.arity or score or not description):
                    scores[parameter] = score + EQUAL_VALUES_SCORE
            elif (score or description) and not _are_complements(description, parameter.description):
                scores[parameter] = score
        return scores

    def _count_stated_values(self, key: SymbolKey) -> Counter[float] | None:
        values = self._candidate.values
        if key in values.arrays:
            return Counter(np.ravel(values.arrays[key]).tolist())
        return Counter(values.entries[key].values()) if key in values.entries else None

    def _match_axes(self, key: SymbolKey, parameter: Declaration) -> tuple[int, ...]:
        identity = tuple(range(key.arity))
        definition, has_spec_name = self._candidate.definitions.get(key), find_parameter_by_name(key, self._problem)
        if key.arity < 2 or (definition is None and has_spec_name):
            return identity
        shape = self.infer_shape(key)
        fitting = [
            axes
            for axes in permutations(identity)
            if all(name in (None, parameter.sets[axis]) for name, axis in zip(shape, axes, strict=True))
        ]
        if len(fitting) == 1:
            return fitting[0]
        if len(set(parameter.sets)) == key.arity and not has_spec_name:
            raise self._get_block(key).make_error(
                f"expected 1 index order that maps `{key.name}` to `{parameter.name}`, found {len(fitting)}",
                AmbiguousAnswer,
            )
        if (
            definition
            and key.arity == 2
            and _is_order_reversed(definition.text, list(map(get_only_index, definition.reference.children)))
        ):
            return (1, 0)
        return fitting[0] if fitting else identity

    def _get_block(self, key: SymbolKey) -> TextBlock:
        return (self._candidate.definitions.get(key) or self._candidate.objective_statement).block


def _are_complements(first: str, second: str) -> bool:
    """Return whether one of the descriptions `first` and `second` denotes a loss rate and the other a yield rate."""
    first_kind, second_kind = (
        (bool(_LOSS_WORD.search(text)), bool(_YIELD_WORD.search(text))) for text in (first, second)
    )
    return {first_kind, second_kind} == {(True, False), (False, True)}


def _rank_unbound_parameters(
    scores: Mapping[Declaration, float], bound_parameters: Collection[Declaration]
) -> list[Declaration]:
    return sorted(
        (parameter for parameter in scores if parameter not in bound_parameters),
        key=lambda parameter: -scores[parameter],
    )


def _select_max_margin_binding(
    scores: Mapping[SymbolKey, Mapping[Declaration, float]], bound_parameters: Collection[Declaration]
) -> tuple[SymbolKey, Declaration] | None:
    """Return the binding with the largest margin over the symbol's other candidates."""
    choices = []
    for key, key_scores in scores.items():
        # Two symbols can denote one parameter if the description identifies it.
        ranked_parameters = _rank_unbound_parameters(key_scores, bound_parameters) or [
            parameter
            for parameter, score in key_scores.items()
            if score >= max(NAME_CONCEPT_WEIGHT, *key_scores.values())
        ]
        if not ranked_parameters:
            continue
        best_score = key_scores[ranked_parameters[0]]
        margin = best_score - (key_scores[ranked_parameters[1]] if len(ranked_parameters) > 1 else 0)
        is_first_choice = best_score == max(key_scores.values())
        # A parameter that merely remains, after the one that the description matches is taken, has no evidence.
        if (len(ranked_parameters) == 1 or margin >= MIN_SCORE_MARGIN) and (best_score or is_first_choice):
            choices.append((is_first_choice, margin, key, ranked_parameters[0]))
    return max(choices, key=lambda choice: choice[:2])[2:] if choices else None


def _is_order_reversed(description: str, index_names: Sequence[str | None]) -> bool:
    """Return whether `description` puts the second index first, as in "s_ij: the gap when j lands before i"."""
    first_indices = set()
    for left, right in pairwise(re.finditer(r"@(\w+)", description)):
        between = description[left.end() : right.start()]
        if {left[1], right[1]} == set(index_names):
            if _FORWARD_ORDER.search(between) and not _REVERSE_ORDER.search(between):
                first_indices.add(left[1])
            elif _REVERSE_ORDER.search(between) or re.search(r"\bfrom\b", between):
                first_indices.add(right[1])
    return first_indices == {index_names[1]}
