"""Separates an answer's variables from its parameters and sets."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from pytest_optfidelity.frontends.math.parser.nodes import Multiply, Node
from pytest_optfidelity.frontends.math.parser.symbol_splitter import get_base_name
from pytest_optfidelity.frontends.math.semantics.candidate_model import CandidateModel
from pytest_optfidelity.frontends.math.semantics.roles import find_parameter_by_name, find_set_keys
from pytest_optfidelity.frontends.math.semantics.variable_evidence import EvidenceRater, VariableEvidence
from pytest_optfidelity.ir.problem import Declaration, Problem
from pytest_optfidelity.ir.symbolic_model import SymbolKey

_INTRODUCING_VERB = re.compile(r"\b(?:let|define|denote)\b")


def find_variables(candidate: CandidateModel, problem: Problem, decisions: Sequence[Declaration]) -> set[SymbolKey]:
    """Return the keys of the variables of `candidate`. A symbol that occurs only in prose is never a variable."""
    set_keys = find_set_keys(candidate.trees)
    formula_keys = set(candidate.objective.find_keys())
    formula_keys.update(
        key
        for statement in candidate.statements
        if statement.body and (statement.run or not statement.is_domain)
        for key in statement.body.find_keys()
    )
    formula_names = {get_base_name(key) for key in formula_keys}
    mention_counts = Counter(
        key
        for tree in candidate.trees
        for key in dict.fromkeys(tree.find_keys())
        if key not in set_keys and (key in formula_keys or (key.name in formula_names and not key.arity))
    )
    rater = EvidenceRater(candidate, problem, decisions, set_keys)
    evidence = {key: rater.rate_symbol(key) for key in mention_counts}
    coefficient_keys = {key for tree in candidate.trees for key in _iter_coefficient_keys(tree, evidence)}
    # A list of "variables" can also contain the spec's data.
    variables = {
        key
        for key, rating in evidence.items()
        if rating is VariableEvidence.CERTAIN
        or (rating is VariableEvidence.LISTED and not (problem.parameters and key in coefficient_keys))
    }
    undecided_keys = [
        key
        for key, rating in evidence.items()
        if rating in (VariableEvidence.NONE, VariableEvidence.LIKELY) and key not in coefficient_keys
    ]
    objective_keys = set(candidate.objective.find_keys())
    has_declared_variable = bool(variables & objective_keys)
    for key in undecided_keys:
        definition = candidate.definitions.get(key)
        is_introduced = (
            definition is not None and _INTRODUCING_VERB.search(definition.prefix_text) and mention_counts[key] > 1
        )
        # Next to declared variables, a symbol that occurs only in the objective is undefined.
        is_undefined = evidence[key] is VariableEvidence.NONE and mention_counts[key] == 1 and has_declared_variable
        is_likely = evidence[key] is VariableEvidence.LIKELY and key.arity
        if (key in objective_keys and not is_undefined) or (is_introduced and not problem.parameters) or is_likely:
            variables.add(key)
    variables.update(
        [
            key
            for key in undecided_keys
            if not key.arity and mention_counts[key] > 1 and _shares_variable_base_name(key, variables)
        ]
    )
    if not variables & objective_keys:
        # An objective has a variable, even if its description resembles a parameter.
        keys = [
            key
            for key in candidate.objective.find_keys()
            if key in evidence and not find_parameter_by_name(key, problem)
        ]
        variables.update(
            key for key in keys[-1:] if key in candidate.definitions and not candidate.values.has_numbers(key)
        )
    # A symbol that is equated to variables is a variable. The second pass resolves definitions in reverse order.
    for statement in [statement for statement in candidate.statements if set(statement.relations) == {"="}] * 2:
        assert statement.body is not None
        defined_key = statement.left_key
        if (
            defined_key
            and evidence.get(defined_key) in (VariableEvidence.NONE, VariableEvidence.LIKELY)
            and mention_counts[defined_key] > 1
        ):
            variables.update([defined_key] if variables.intersection(statement.body.children[1].find_keys()) else ())
    return variables


def _shares_variable_base_name(key: SymbolKey, variables: Iterable[SymbolKey]) -> bool:
    """Return whether a variable has the same name as `key` up to the subscript, as `x_A` has for `x_B`."""
    base_name, _, subscript = key.name.partition("_")
    if not subscript or subscript.lower() in ("min", "max"):
        return False
    return any(variable.name.partition("_")[0] == base_name for variable in variables)


def _iter_coefficient_keys(tree: Node, evidence: Mapping[SymbolKey, VariableEvidence]) -> Iterator[SymbolKey]:
    """Yield the keys of each product in `tree`, except those of its last factor with the highest `evidence` rating.

    A factor that ties with that one at `LISTED` or higher is also omitted.
    """
    for product in tree.find_all(Multiply):
        factors = [
            keys for factor in product.children if (keys := [key for key in factor.find_keys() if evidence.get(key)])
        ]
        if len(factors) > 1:
            *other_factors, variable_factor = sorted(factors, key=lambda keys: max(evidence[key] for key in keys))
            for keys in other_factors:
                is_equally_declared = (
                    max(evidence[key] for key in keys) == evidence[variable_factor[0]] >= VariableEvidence.LISTED
                )
                yield from (key for key in keys if key not in variable_factor and not is_equally_declared)
