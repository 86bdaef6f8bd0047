"""Binds an answer's sets of tuples, such as arcs, and finds the variables that exist only on them."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from pytest_optfidelity.frontends.math.document.statements import Statement
from pytest_optfidelity.frontends.math.parser.nodes import (
    Aggregate,
    Dots,
    IndexName,
    ListLiteral,
    Loop,
    Number,
    Range,
    Reference,
    TupleLiteral,
    get_literal_member,
    make_loop,
)
from pytest_optfidelity.frontends.math.parser.quantifiers import get_ranged_indices
from pytest_optfidelity.frontends.math.semantics.candidate_model import CandidateModel
from pytest_optfidelity.frontends.math.semantics.roles import Membership, get_spec_set_key, iter_memberships
from pytest_optfidelity.frontends.math.semantics.stated_values import FormulaDefinition
from pytest_optfidelity.frontends.math.semantics.variable_evidence import get_declaration_concepts
from pytest_optfidelity.ir import symbolic_model as ir
from pytest_optfidelity.ir.problem import Declaration, Problem
from pytest_optfidelity.ir.symbolic_model import SymbolKey
from pytest_optfidelity.ir.word_similarity import compute_similarity, extract_concepts, normalize_name

# The similarity that a differently named set needs in order to be bound to a sparse set.
MIN_SIMILARITY = 0.6
_ARC_CONCEPTS = extract_concepts("arc edge link")
# For the tail and for the head of an arc: the pattern of a description, and the pattern of a name.
_INCIDENCE_PATTERNS = (
    (
        r"\b(?:leav|outgoing|outbound|out of|successor|start|begin|originat|depart|emanat|exit|tail)",
        r"^delta\^\+|(?:^|[_^])out\b",
    ),
    (
        r"\b(?:enter|incoming|inbound|into|predecessor|arriv|end(?:s|ing)? (?:at|in)|terminat|head)",
        r"^delta\^-|(?:^|[_^])in\b",
    ),
)


def bind_sparse_sets(
    candidate: CandidateModel, problem: Problem, memberships: Iterable[Membership], set_keys: Iterable[SymbolKey]
) -> dict[SymbolKey, Declaration]:
    tuple_sizes = {key: len(index_names) for index_names, key in memberships}
    bindings = {}
    for key in sorted(key for key in set_keys if not key.arity) if problem.sparse else ():
        tuple_size, concepts = tuple_sizes.get(key, 1), candidate.get_concepts(key)
        scores = {
            sparse_set: compute_similarity(concepts, get_declaration_concepts(sparse_set))
            for sparse_set in problem.sparse.values()
            if len(sparse_set.sets) == tuple_size
        }
        best = [sparse_set for sparse_set, score in scores.items() if score == max(scores.values())]
        same_name = [
            sparse_set
            for sparse_set in problem.sparse.values()
            if normalize_name(sparse_set.name) == normalize_name(key.name)
        ]
        if tuple_size == 1:
            dense_set_score = max(
                compute_similarity(concepts, extract_concepts(f"{name} {text}")) for name, text in problem.sets.items()
            )
            best = [sparse_set for sparse_set in best if dense_set_score < scores[sparse_set] >= MIN_SIMILARITY]
            # A size, such as the `n` of `1..n`, can differ from the name of a set in case alone.
            same_name = [sparse_set for sparse_set in same_name if sparse_set.name == key.name or len(key.name) > 2]
        elif sum(size == tuple_size for size in tuple_sizes.values()) > len(scores):
            best = [sparse_set for sparse_set in best if scores[sparse_set] >= MIN_SIMILARITY]
        matches = same_name or best
        if len(matches) == 1 and _is_compatible_definition(matches[0], key, candidate, problem):
            bindings[key] = matches[0]
    return bindings


def _is_compatible_definition(
    sparse_set: Declaration, key: SymbolKey, candidate: CandidateModel, problem: Problem
) -> bool:
    """Return whether each formula for `key` in `candidate` is consistent with the members of `sparse_set`."""
    indices = problem.iterate_indices([sparse_set.name], problem.visible_instance, problem.visible_instance.members)
    members = {tuple(normalize_name(str(label)) for label in index) for index in indices}
    for _, body in candidate.values.formulas.get(key, ()):
        if isinstance(body, ListLiteral) and not body.find_all(Dots):
            items = [item.children if isinstance(item, TupleLiteral) else [item] for item in body.children]
            if {tuple(normalize_name(str(get_literal_member(part))) for part in item) for item in items} != members:
                return False
        elif not isinstance(body, ListLiteral | Range) and key.name != sparse_set.name:
            return False
    return True


def define_incidence_set(
    key: SymbolKey, candidate: CandidateModel, arc_set_key: SymbolKey, memberships: Iterable[Membership]
) -> FormulaDefinition | None:
    """Define `key` as the outgoing or incoming arcs or neighbors of a node, or return None if it is neither."""
    tuple_sizes = {len(index_names) for index_names, set_key in memberships if set_key == key}
    if key.arity != 1 or tuple_sizes not in ({1}, {2}) or key in candidate.values.formulas:
        return None
    # A description overrides the naming convention, even if it is not recognized.
    description = candidate.get_description(key)
    node_positions = [
        position
        for position, (description_pattern, name_pattern) in enumerate(_INCIDENCE_PATTERNS)
        if re.search(
            description_pattern if description else f"{name_pattern}|{description_pattern}",
            description or key.name.lower(),
        )
    ]
    if len(node_positions) != 1:
        return None
    names = ("node", "neighbor") if node_positions == [0] else ("neighbor", "node")
    member = TupleLiteral(tuple(map(IndexName, names))) if tuple_sizes == {2} else IndexName("neighbor")
    return FormulaDefinition(("node",), Aggregate((member, make_loop(names, Reference((), arc_set_key))), "set"))


def find_spec_supports(
    key: SymbolKey,
    shape: Sequence[str | None],
    candidate: CandidateModel,
    problem: Problem,
    bindings: Mapping[SymbolKey, Declaration],
) -> tuple[ir.Support, ...]:
    """Return the spec's sparse sets that the domain or the description of the variable `key` ranges over."""
    sparse_sets = {
        **bindings,
        **{
            get_spec_set_key(name): sparse_set
            for name, sparse_set in problem.sparse.items()
            if sparse_set not in bindings.values()
        },
    }
    support_sets = [
        _find_statement_supports(reference, statement, sparse_sets)
        for statement in candidate.statements
        if (reference := statement.bounded_reference) and reference.key == key
    ]
    # A bound can apply to a subset only, so a one-index support also needs the description.
    common = set.intersection(*support_sets) if support_sets else set()
    stated = [
        support
        for support in common
        if len(support.positions) > 1 or _is_described_on_set(key, support.set, candidate, sparse_sets[support.set])
    ]
    described = [
        ir.Support(set_key, tuple(range(len(sparse_set.sets))))
        for set_key, sparse_set in sparse_sets.items()
        if len(sparse_set.sets) > 1
        and tuple(shape[: len(sparse_set.sets)]) == sparse_set.sets
        and _is_described_on_set(key, set_key, candidate, sparse_set)
    ]
    return tuple(sorted(stated) or described[: len(described) == 1])


def find_stated_supports(
    key: SymbolKey, candidate: CandidateModel, tuple_set_keys: Collection[SymbolKey]
) -> tuple[ir.Support, ...]:
    """Return the sets in `tuple_set_keys` over which every domain or lower bound of variable `key` is quantified."""
    if any(
        sum(len(loop.names) == 1 for loop in aggregate.find_all(Loop)) > 1 and key in aggregate.find_keys()
        for aggregate in candidate.objective.find_all(Aggregate)
    ):
        return ()
    support_sets = []
    for statement in candidate.statements:
        operands = statement.body.children if statement.body and statement.relations else ()
        is_lower_bounded = statement.is_domain or (operands[:1] == (Number(0),) and len(operands) == 3)
        reference = next(
            (operand for operand in operands if isinstance(operand, Reference) and operand.key == key), None
        )
        if reference and is_lower_bounded and get_ranged_indices(statement.quantifier):
            support_sets.append(_find_statement_supports(reference, statement, tuple_set_keys))
    if (
        not support_sets
        and key.arity == 2
        and len(tuple_set_keys) == 1
        and key in candidate.definitions
        and extract_concepts(candidate.definitions[key].block.text) & _ARC_CONCEPTS
    ):
        return tuple(
            ir.Support(set_key, (0, 1)) for set_key in tuple_set_keys if candidate.get_concepts(set_key) & _ARC_CONCEPTS
        )
    return tuple(sorted(set.intersection(*support_sets))) if support_sets else ()


def _find_statement_supports(
    reference: Reference, statement: Statement, set_keys: Collection[SymbolKey]
) -> set[ir.Support]:
    reference_index_names = [index.name if isinstance(index, IndexName) else None for index in reference.children]
    return {
        ir.Support(set_key, tuple(map(reference_index_names.index, index_names)))
        for index_names, set_key in iter_memberships(statement.quantifier)
        if set_key in set_keys and None not in index_names and set(index_names) <= set(reference_index_names)
    }


def _is_described_on_set(
    key: SymbolKey, set_key: SymbolKey, candidate: CandidateModel, sparse_set: Declaration
) -> bool:
    """Return whether the definition of `key` mentions `sparse_set`, by name or by a noun for its tuples."""
    if (definition := candidate.definitions.get(key)) is None:
        return False
    if any(
        token.text in (set_key.name, sparse_set.name) for clause in definition.block.clauses for token in clause.tokens
    ):
        return True
    noun = extract_concepts(" ".join(sparse_set.description.split()[:1]))
    return len(sparse_set.sets) > 1 and bool(extract_concepts(definition.text) & (noun | _ARC_CONCEPTS))
