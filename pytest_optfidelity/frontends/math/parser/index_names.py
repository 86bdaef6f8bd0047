"""Infers which names an answer uses as indices."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from pytest_optfidelity.frontends.math.parser.clause_groups import ClauseRun, find_quantified_names
from pytest_optfidelity.frontends.math.parser.nodes import (
    Add,
    Aggregate,
    Comparison,
    Dots,
    Group,
    Multiply,
    Negate,
    Node,
    Number,
    NumberSet,
    Power,
    Range,
    ScriptNode,
    Separator,
    SetOperation,
    Symbol,
    Word,
    find_numbers,
    get_brackets,
    get_plain_name,
    get_relations,
)
from pytest_optfidelity.frontends.math.parser.sentences import Sentence

MAX_FUSED_INDEX_COUNT = 4
# Text after a symbol that defines it. "S ⊂ N: any subset of the nodes" quantifies it instead.
_DEFINITION_TEXT = re.compile(r"(?:[:—=(|]|be\b|denot)(?!.*\b(?:any|every|each|all|arbitrary) (?:\S+ )*subsets?)")
_MEMBER_NOUN = re.compile(
    r"(?:source|sink|depot|origin|destination)(?: node)? (?:\( )?§|§ (?:[:=—|]|be"
    r"|is) (?:\w+ ){0,2}(?:source|sink|depot|origin|destination)\b(?! \w+s\b)"
)
_INDEX_INTRODUCTION = re.compile(r"\b(?:index|indices|indexed by)$")


class IndexUsage(NamedTuple):
    index_names: frozenset[str]
    # Letters that occur as subscripts but denote one fixed member, such as the source `s` of a network.
    member_constants: frozenset[str] = frozenset()


def split_letters(text: str) -> list[str]:
    """Split `text` into characters, each with its primes."""
    return re.findall(r"[^']'*", text)


def infer_index_usage(
    runs: Sequence[ClauseRun], has_spec_sets: bool, sparse_set_names: Collection[str] = ()
) -> IndexUsage:
    definitions = _find_definition_clauses(runs)
    script_names: set[str] = set()
    bound_names: set[str] = set()
    ranged_names: set[str] = set()
    term_subscripts: set[str] = set()
    assigned_names: set[str] = set()
    linear_variable_names: set[str] = set()
    listed_names: set[str] = set()
    is_indexed, has_numeric_subscript, has_index_letter = has_spec_sets, False, False
    for clause, follows_for in collect_clauses(runs).items():
        for node in clause.walk_tree():
            match node:
                case ScriptNode():
                    has_numeric_subscript |= node.kind == "_" and any(
                        isinstance(part, Number) or (isinstance(part, Word) and part.text.isdigit())
                        for part in node.children
                    )
                    texts = [part.text for part in node.walk_tree() if isinstance(part, Word | Symbol)]
                    fused_texts = (text for text in texts if len(text.replace("'", "")) <= MAX_FUSED_INDEX_COUNT)
                    script_names.update(texts, *map(split_letters, fused_texts))
                    has_index_letter |= any(
                        not (text.istitle() and text.isalpha())
                        and not set(text).isdisjoint("ijkt")
                        and len(text) <= MAX_FUSED_INDEX_COUNT
                        for text in texts
                    )
                case Symbol(text=text) if len(text) > 1 and re.fullmatch(r"\w[ijkt]{1,3}", text):
                    script_names.update(text[1:])
                    has_index_letter = True
                case Aggregate():
                    is_indexed = True
                    script_names.update(symbol.text for item in node.quantifier for symbol in item.find_all(Symbol))
                    bound_names.update(*map(_find_loop_names, node.quantifier))
                case Add():
                    term_subscripts.update(word.text for word in node.find_all(Word))
                    linear_variable_names.update(_find_linear_term_variables(node))
                case Group((first, Separator(text), _, *_), "{}") if text != ",":
                    bound_names.update(find_quantified_names(first))
                case Group((_, _, _, _, _, *_), "{}"):
                    listed_names.update(name for name in map(get_plain_name, node.children) if name.isupper())
        if follows_for or _is_range_clause(clause):
            ranged_names.update(_find_loop_names(clause))
        if get_relations(clause) == ("=",) and isinstance(clause.children[1], Number) and not follows_for:
            assigned_names.add(get_plain_name(clause.children[0]))
        if get_relations(clause)[-1:] in (("subset",), ("subseteq",)):
            is_definition = clause in definitions or _is_sparse_set_definition(clause, sparse_set_names)
            if follows_for or not is_definition:
                bound_names.update(find_quantified_names(clause))
    # `x_i + x_s` can be ice cream and sorbet, so a conventional letter is an index only in an indexed model.
    conventional_names = set("ijkt") if is_indexed else set("ijkt" if has_numeric_subscript else "ij") - term_subscripts
    if not is_indexed and not has_index_letter:  # the subscript of `x_{Ni}` is a word
        conventional_names = set()
    fused_letters = {
        letter for name in bound_names if len(name) > 1 and re.fullmatch("i?j?k?t?", name) for letter in name
    }
    names = {name for name in bound_names if len(name) == 1 or not set(name) <= fused_letters} | fused_letters
    names |= (
        script_names
        & ({name for name in ranged_names if not name.isupper()} | conventional_names) - linear_variable_names
    )
    names |= {name for name in script_names if name.rstrip("'") in names}
    defined_names = assigned_names | {get_plain_name(run.clauses[0].node) for run in runs if _describes_member(run)}
    constants = (
        _find_member_constants(runs, script_names & defined_names - set("ijk"), assigned_names) if is_indexed else set()
    )
    return IndexUsage(frozenset(names - constants - listed_names), frozenset(constants))


def _find_member_constants(
    runs: Sequence[ClauseRun], candidates: set[str], assigned_names: Collection[str]
) -> set[str]:
    """Return the `candidates` that no loop binds and that share a subscript with another index."""
    candidates = {name for name in candidates if len(name) == 1}
    paired_names: set[str] = set()
    for run in runs if candidates else ():
        for index, clause in enumerate(run.clauses):
            for node in clause.node.walk_tree() if clause.node else ():
                if isinstance(node, Aggregate):
                    candidates -= _find_summation_names(node)
                elif isinstance(node, ScriptNode) and node.kind != "^":
                    letters = [letter for word in node.find_all(Word) if len(word.text) <= 2 for letter in word.text]
                    paired_names.update(letters if len(letters) == 2 and not set(letters).isdisjoint("ijkuv") else ())
                elif (
                    isinstance(node, Group)
                    and node.brackets == "{}"
                    and len(node.children) > 4
                    and node.children[1] == Separator(",")
                ):
                    candidates -= set(map(get_plain_name, node.children))
            is_quantifier = "for" in run.connectors[: index + 1] or _INDEX_INTRODUCTION.search(run.preceding_text)
            starts_list = index + 1 < len(run.clauses) and isinstance(run.clauses[index + 1].node, Number | Dots)
            match clause.node:
                case Comparison((subject, value), (relation,)):
                    is_loop = relation == "in" or isinstance(value, Range) or starts_list
                    if is_loop and (is_quantifier or relation != "in" or len(run.clauses) == 1):
                        candidates -= set(find_quantified_names(subject))
                case Symbol((), text) if is_quantifier and text not in assigned_names:
                    candidates.discard(text)
    return candidates & paired_names


def _find_summation_names(aggregate: Aggregate) -> set[str]:
    """Return the names that `aggregate` certainly binds. A name in a tuple may be fixed outside the sum."""
    subjects = (item.children[0] if isinstance(item, Comparison) else item for item in aggregate.quantifier)
    return set(map(get_plain_name, subjects))


def _find_loop_names(clause: Node) -> list[str]:
    """Return the quantified names of `clause`, excluding a final upper bound such as `n` in `1 <= i <= n`."""
    names = find_quantified_names(clause)
    if isinstance(clause, Comparison) and (last := get_plain_name(clause.children[-1])):
        is_size = (
            last.isupper() or (last in "nm" and "!=" not in clause.relations) or isinstance(clause.children[0], Number)
        )
        return [name for name in names if name != last or not is_size]
    return names


def _is_sparse_set_definition(clause: Node, sparse_set_names: Collection[str]) -> bool:
    """Return whether the subset relation `clause` has a set expression on the right or a sparse set on the left."""
    return (
        isinstance(clause.children[-1], SetOperation | Multiply | Power)
        or get_plain_name(clause.children[0]) in sparse_set_names
    )


def _is_range_clause(clause: Node) -> bool:
    if not isinstance(clause, Comparison):
        return False
    last = clause.children[-1]
    if clause.relations == ("in", "="):
        return True
    if clause.relations[-1] == "=":
        starts_list = isinstance(last, Number) and last.value in (0, 1, 2) and bool(get_plain_name(clause.children[0]))
        return isinstance(last, Range) or starts_list
    is_domain = isinstance(last, NumberSet | Power) or find_numbers(last) == [0, 1] or get_brackets(last) == "[]"
    return clause.relations[-1] == "in" and not is_domain


def collect_clauses(runs: Iterable[ClauseRun]) -> dict[Node, bool]:
    """Map each distinct parsed clause to whether it ever follows `for`."""
    clauses: dict[Node, bool] = {}
    for run in runs:
        follows_for, follows_dots = bool(_INDEX_INTRODUCTION.search(run.preceding_text)), False
        for clause, connector in zip(run.clauses, run.connectors, strict=True):
            follows_for = connector == "for" or (follows_for and connector in (",", "and"))
            if clause.node is not None:
                if follows_for and not follows_dots:
                    clauses[clause.node] = True
                else:
                    clauses.setdefault(clause.node, False)
                follows_dots = isinstance(clause.node, Dots)
    return clauses


def _find_definition_clauses(runs: Sequence[ClauseRun]) -> set[Node]:
    """Return the clauses in `runs` that directly precede a description, except subset relations also used elsewhere."""
    described = {run.clauses[0] for run in runs if len(run.clauses) == 1 and _DEFINITION_TEXT.match(run.following_text)}
    other_subsets = {
        clause.node
        for run in runs
        for clause in run.clauses
        if clause not in described and get_relations(clause.node)[-1:] in (("subset",), ("subseteq",))
    }
    return {clause.node for clause in described if clause.node and clause.node not in other_subsets}


def find_described_indices(sentences: Iterable[Sentence]) -> set[str]:
    """Return the lowercase subscripts that recur in their symbol's description in `sentences` and are never operands.

    An example is `s` in "x_s: 1 if shift s is worked".
    """
    letters: set[str] = set()
    operand_names: set[str] = set()
    for sentence in sentences:
        trees = [clause.node for clause in sentence.clauses if clause.node]
        subject = trees[0].children[0] if trees and isinstance(trees[0], Comparison) else next(iter(trees), None)
        if isinstance(subject, Symbol):
            subscripts = {
                node.text
                for script in subject.children
                for node in script.walk_tree()
                if isinstance(node, Word | Symbol)
            }
            letters |= set(map(get_plain_name, trees[1:])) & subscripts
        operand_names.update(
            get_plain_name(node) for tree in trees if not get_plain_name(tree) for node in tree.walk_tree()
        )
    return {letter for letter in letters - operand_names if len(letter) == 1 and letter.islower()}


def _describes_member(run: ClauseRun) -> bool:
    """Return whether `run` is one symbol that the adjacent text describes as a source, sink, depot or similar node."""
    return len(run.clauses) == 1 and bool(_MEMBER_NOUN.search(f"{run.preceding_text} § {run.following_text}"))


def _find_linear_term_variables(total: Add) -> list[str]:
    """Return the variable names of `total` if it is a linear sum of plain names with a numeric coefficient."""
    terms = [term.children[0] if isinstance(term, Negate) else term for term in total.children]
    factors = [
        term.children[-1] if isinstance(term, Multiply) and isinstance(term.children[0], Number) else term
        for term in terms
    ]
    names = list(map(get_plain_name, factors))
    return names if all(names) and factors != terms else []
