"""Rates the evidence that a symbol is a variable: its section, its domain and its description."""

import re
from collections.abc import Collection, Iterable, Sequence
from enum import IntEnum
from itertools import takewhile

from pytest_optfidelity.frontends.math.document.blocks import SectionKind
from pytest_optfidelity.frontends.math.document.statements import StatementRole
from pytest_optfidelity.frontends.math.parser.nodes import (
    Aggregate,
    Comparison,
    Number,
    Reference,
    get_key,
    get_relations,
)
from pytest_optfidelity.frontends.math.semantics.candidate_model import CandidateModel
from pytest_optfidelity.frontends.math.semantics.descriptions import SymbolDescription
from pytest_optfidelity.frontends.math.semantics.roles import BIG_M_DESCRIPTION, find_parameter_by_name, is_big_m
from pytest_optfidelity.ir.problem import Declaration, Problem
from pytest_optfidelity.ir.symbolic_model import SymbolKey
from pytest_optfidelity.ir.word_similarity import compute_similarity, extract_concepts

# The weight of a heading or a domain, and of naming a parameter, on the 0 to 1 scale of `compute_similarity`.
DECLARATION_WEIGHT = 0.6
PARAMETER_NAME_WEIGHT = 0.2
_VARIABLE_NOUN = re.compile(r"\bvariables?\b(?! (?:\w+ )?cost)")


class VariableEvidence(IntEnum):
    IS_DATA = 0
    NONE = 1
    LIKELY = 2
    LISTED = 3
    CERTAIN = 4


class EvidenceRater:
    def __init__(
        self,
        candidate: CandidateModel,
        problem: Problem,
        decisions: Sequence[Declaration],
        set_keys: Collection[SymbolKey],
    ) -> None:
        self._candidate, self._problem, self._decisions = candidate, problem, decisions
        bounds = [
            (reference.key, statement)
            for statement in candidate.statements
            if (reference := statement.bounded_reference)
        ]
        self._restricted_keys = {
            key
            for key, statement in bounds
            if statement.block.section is not SectionKind.PARAMETERS
            and statement.role is StatementRole.STANDALONE
            and statement.is_domain
        }
        for statement in candidate.statements:
            match statement.body:
                case Comparison((Number(lower), Reference(_, key), _), ("<=", "<=")) if (
                    statement.block.section is not SectionKind.PARAMETERS
                    and (
                        not lower
                        or (
                            key.arity
                            and statement.block.section is SectionKind.CONSTRAINTS
                            and not find_parameter_by_name(key, problem)
                        )
                    )
                ):
                    self._restricted_keys.update([key] * (statement.role is StatementRole.STANDALONE))
        self._declared_keys = {key for key, statement in bounds if statement.role is StatementRole.DECLARATION}
        self._listed_keys = {
            key for key, statement in bounds if statement.block.section is SectionKind.VARIABLES and statement.is_domain
        }
        set_bodies = (
            body
            for key, formulas in candidate.values.formulas.items()
            if key in set_keys
            for _, body in formulas
            if isinstance(body, Aggregate) and body.function == "set"
        )
        self._set_condition_keys = {key for body in set_bodies for key in body.find_keys()}

    def rate_symbol(self, key: SymbolKey) -> VariableEvidence:
        candidate, values = self._candidate, self._candidate.values
        definition = candidate.definitions.get(key)
        section = definition.section if definition else SectionKind.NONE
        if definition is None and any(
            _is_undescribed_variable_entry(description, key) for description in candidate.glossary.descriptions
        ):
            section = SectionKind.VARIABLES
        is_restricted, is_declared = key in self._restricted_keys, key in self._declared_keys
        is_spec_parameter = find_parameter_by_name(key, self._problem) is not None
        is_called_variable = definition is not None and self._is_described_as_variable(definition)
        if section is SectionKind.PARAMETERS and not is_called_variable:
            has_data = is_spec_parameter or (values.has_numbers(key) and key not in values.commentary_keys)
            is_variable = (is_restricted and not has_data) or (key in self._listed_keys and not is_spec_parameter)
            return VariableEvidence.CERTAIN if is_variable else VariableEvidence.IS_DATA
        if is_spec_parameter and not (section is SectionKind.VARIABLES and (is_restricted or is_declared)):
            return VariableEvidence.IS_DATA
        if is_restricted:
            return VariableEvidence.CERTAIN
        if is_big_m(key, candidate) and (
            BIG_M_DESCRIPTION.search(candidate.get_description(key)) or not (is_declared or definition)
        ):
            return VariableEvidence.IS_DATA
        if (
            definition
            and get_relations(definition.clause) == ("=",)
            and definition.clause.children[1].find_all(Aggregate)
        ):
            return VariableEvidence.NONE  # an abbreviation, whose formula determines its role
        is_listed = section is SectionKind.VARIABLES or is_called_variable
        if is_declared and not is_listed and key.arity and self._is_only_right_side(key):
            return VariableEvidence.IS_DATA
        has_values = key in values.arrays or len(values.entries.get(key, ())) > bool(key.arity)
        has_data = (
            has_values and key not in values.commentary_keys and not is_declared and not (is_listed and key.arity)
        )
        if has_data or (not is_listed and key in self._set_condition_keys):
            return VariableEvidence.IS_DATA
        return self._score_description(key, is_listed, is_declared)

    def _is_only_right_side(self, key: SymbolKey) -> bool:
        """Return whether `key` occurs in only one formula, as the complete right side of a sum constraint."""
        bodies = [
            statement.body
            for statement in self._candidate.statements
            if statement.run and statement.body and key in statement.body.find_keys()
        ]
        return (
            key not in self._candidate.objective.find_keys()
            and len(bodies) == 1
            and get_key(bodies[0].children[-1]) == key
            and bool(bodies[0].find_all(Aggregate))
        )

    def _score_description(self, key: SymbolKey, is_listed: bool, is_declared: bool) -> VariableEvidence:
        """Rate `key` by the similarity of its description to the reference's variables and to the spec's parameters."""
        problem, definition, concepts = (
            self._problem,
            self._candidate.definitions.get(key),
            self._candidate.get_concepts(key),
        )
        if (
            definition
            and key not in self._candidate.values.formulas
            and self._is_bounded_by_similar_parameter(key, concepts)
        ):
            return VariableEvidence.CERTAIN
        if is_declared and not find_parameter_by_name(key, problem) and (is_listed or not problem.parameters):
            return VariableEvidence.CERTAIN
        parameters = [parameter for parameter in problem.parameters.values() if len(parameter.sets) == key.arity]
        names_parameter = any(frozenset() < extract_concepts(parameter.name) <= concepts for parameter in parameters)
        parameter_score = _compute_best_similarity(concepts, parameters) + PARAMETER_NAME_WEIGHT * names_parameter
        same_arity_decisions = [decision for decision in self._decisions if len(decision.sets) == key.arity]
        variable_score = (
            _compute_best_similarity(concepts, same_arity_decisions or self._decisions) if problem.parameters else 0
        )
        if is_listed or is_declared:
            return (
                VariableEvidence.LISTED
                if variable_score + DECLARATION_WEIGHT > parameter_score
                else VariableEvidence.IS_DATA
            )
        if problem.parameters and definition is not None and variable_score != parameter_score:
            is_excluded = parameter_score > 0 and self._precedes_variable_list(definition)
            return (
                VariableEvidence.LIKELY
                if variable_score > parameter_score and not is_excluded
                else VariableEvidence.IS_DATA
            )
        return VariableEvidence.NONE

    def _is_described_as_variable(self, definition: SymbolDescription) -> bool:
        """Return whether the text directly before the symbol of `definition` calls that symbol a variable."""
        if not _VARIABLE_NOUN.search(f"{definition.prefix_text} {definition.shared_text}"):
            return False
        is_singular = "variables" not in definition.prefix_text and not _VARIABLE_NOUN.search(definition.shared_text)
        earlier = takewhile(lambda other: other is not definition, self._candidate.glossary.descriptions)
        return not (
            is_singular
            and any(other.block is definition.block and other.prefix_text.endswith("variable") for other in earlier)
        )

    def _precedes_variable_list(self, definition: SymbolDescription) -> bool:
        listed = (
            other
            for other in self._candidate.glossary.descriptions
            if other.section is SectionKind.VARIABLES and other.is_definition
        )
        return definition.block.index < next((other.block.index for other in listed), 0)

    def _is_bounded_by_similar_parameter(self, key: SymbolKey, concepts: frozenset[str]) -> bool:
        """Return whether an upper bound of `key` is a spec parameter whose name consists of words in `concepts`."""
        for statement in self._candidate.statements if self._problem.parameters else ():
            if statement.body and set(statement.relations) == {"<="} and get_key(statement.body.children[-2]) == key:
                limit_key = get_key(statement.body.children[-1])
                limit = find_parameter_by_name(limit_key, self._problem) if limit_key else None
                if limit and frozenset() < extract_concepts(limit.name) <= concepts:
                    return True
        return False


def _is_undescribed_variable_entry(description: SymbolDescription, key: SymbolKey) -> bool:
    """Return whether `description` lists `key` in the variables section with no preceding text and no relation."""
    return (
        description.key == key
        and description.section is SectionKind.VARIABLES
        and not description.prefix_text.strip()
        and isinstance(description.clause, Reference)
    )


def _compute_best_similarity(concepts: frozenset[str], declarations: Iterable[Declaration]) -> float:
    return max(
        (compute_similarity(concepts, get_declaration_concepts(declaration)) for declaration in declarations),
        default=0.0,
    )


def get_declaration_concepts(declaration: Declaration) -> frozenset[str]:
    return extract_concepts(f"{declaration.name} {declaration.description}")
