"""Resolves subsets that an answer defines in prose: "the senior auditors", "all nodes but the depot"."""

import re
from collections.abc import Iterator

from pytest_optfidelity.errors import UnsupportedAnswer
from pytest_optfidelity.frontends.math.document.prose_filters import MEMBER_PHRASE
from pytest_optfidelity.frontends.math.document.statements import Statement, StatementRole
from pytest_optfidelity.frontends.math.parser.nodes import (
    Aggregate,
    Call,
    ExcludeEndpoint,
    IndexName,
    ListLiteral,
    Node,
    Number,
    ProseFilter,
    Range,
    Reference,
    SetOperation,
    get_relations,
    make_comparison,
    make_loop,
)
from pytest_optfidelity.frontends.math.parser.quantifiers import filter_loops, get_only_index
from pytest_optfidelity.frontends.math.parser.sentences import FORMULA_PLACEHOLDER
from pytest_optfidelity.frontends.math.semantics.candidate_model import CandidateModel
from pytest_optfidelity.frontends.math.semantics.roles import get_spec_set_key
from pytest_optfidelity.frontends.math.semantics.stated_values import FormulaDefinition
from pytest_optfidelity.frontends.math.semantics.variable_evidence import get_declaration_concepts
from pytest_optfidelity.ir.problem import Declaration, Problem
from pytest_optfidelity.ir.symbolic_model import SymbolKey
from pytest_optfidelity.ir.word_similarity import extract_concepts

NEGATION = re.compile(r"\b(?:not|non\w*|no|never|cannot|without)\b|n't")
_COMPLEMENT_WORD = re.compile(rf"{NEGATION.pattern}|\b(?:except|other|un[a-z]{{4,}}|off)\b")
# A spec can distinguish the first member: "nodes, from 1, which is the depot; the others are customers".
FIRST_MEMBER_PHRASE = re.compile(r"\b[01]\W+(?:which )?is the (\w+)")
_OTHER_MEMBERS_PHRASE = re.compile(r"\b(?:others|rest) are (?:the )?(\w+)")
_EXCLUSION_PHRASE = re.compile(r"\b(?:except|excluding|other than|without|but|non)\W+(?:for )?(?:the )?(\w+(?: 1\b)?)")
# Nouns that can name the members of an index that has no description.
_SET_MEMBER_CONCEPTS = extract_concepts("nodes vertices cities periods years quarters months weeks days hours stages")
_ENDPOINT_PHRASES = {"except the first": "min", "except the last": "max", "except the final": "max"}


def describes_all_but_first(description: str, set_description: str) -> bool:
    """Return whether `description` denotes all members except the first of the spec's set with `set_description`."""
    first = FIRST_MEMBER_PHRASE.search(set_description)
    if first is None:
        return False
    if exclusion := _EXCLUSION_PHRASE.search(description):
        return exclusion[1].endswith("1") or extract_concepts(exclusion[1]) == extract_concepts(first[1])
    others = _OTHER_MEMBERS_PHRASE.search(set_description)
    return others is not None and extract_concepts(others[1]) == extract_concepts(description) - extract_concepts(
        "locations nodes subset"
    )


def resolve_prose_filters(statement: Statement, candidate: CandidateModel, problem: Problem) -> Iterator[Node]:
    """Yield the quantifier of `statement`, with conditions in place of each `ProseFilter`."""
    excluded_indices = {
        node.children[0]
        for node in statement.quantifier
        if get_relations(node) in (("!=",), ("notin",)) and not isinstance(node.children[1], IndexName)
    }
    for node in statement.quantifier:
        if not isinstance(node, ProseFilter):
            yield node
        elif match := MEMBER_PHRASE.fullmatch(node.phrase):
            yield from _convert_member_phrase(match, node.children[0], statement, candidate)
        elif node.phrase in ("even", "odd"):
            yield make_comparison(Call((node.children[0], Number(2.0)), "mod"), "=", Number(node.phrase == "odd"))
        elif node.phrase in _ENDPOINT_PHRASES:
            yield ExcludeEndpoint(node.children, _ENDPOINT_PHRASES[node.phrase])
        elif any(describes_all_but_first(node.phrase, description) for description in problem.sets.values()):
            yield ExcludeEndpoint(node.children, "min")
        elif (
            node.phrase.startswith(("except ", "non-"))
            and statement.role is not StatementRole.DECLARATION
            and node.children[0] not in excluded_indices
        ):
            nouns = re.findall(r"(?:^non-|the |(?:and|or) (?!the ))(\w+)", node.phrase)
            yield from (make_comparison(node.children[0], "!=", find_named_member(noun, candidate)) for noun in nouns)


def _convert_member_phrase(
    match: re.Match[str], index: Node, statement: Statement, candidate: CandidateModel
) -> list[Node]:
    """Return the membership condition on `index` for the phrase `match`, or an empty list if it does not apply."""
    concepts = extract_concepts(next(filter(None, match.groups())))
    nouns = candidate.glossary.index_nouns.get(get_only_index(index) or "", ())
    is_named = any(concepts & noun for noun in nouns)
    is_only_index = len(filter_loops(statement.quantifier)) == 1
    is_about_only_index = match["only_noun"] or (not nouns and not (match["subset_noun"] or match["qualified_noun"]))
    if (
        statement.role is StatementRole.DECLARATION
        or statement.body is None
        or not (is_named or (is_only_index and is_about_only_index))
    ):
        return []
    numbers = [Number(float(number)) for number in re.findall(r"\d+", match["numbers"] or match["number"] or "")]
    written_indices = {item for reference in statement.body.find_all(Reference) for item in reference.children}
    if numbers and set(numbers) <= written_indices and (match["number"] or not is_named):
        return []
    if match["numbers"] and not is_named and not concepts & _SET_MEMBER_CONCEPTS:
        return []
    if not numbers or (match["number"] and not is_named):
        index_name = get_only_index(index) or ""
        phrase = match[0].replace(FORMULA_PLACEHOLDER, index_name)
        raise UnsupportedAnswer(f"expected the range of `{index_name}` in symbols, found `{phrase}`")
    is_list = match["number"] or re.search(",|and", match["numbers"])
    return [make_comparison(index, "in", ListLiteral(tuple(numbers)) if is_list else Range(tuple(numbers)))]


def find_named_member(noun: str, candidate: CandidateModel) -> Number:
    """Return the set member that `candidate` identifies as `noun`. Raise `UnsupportedAnswer` unless it is unique."""
    pattern = re.compile(
        rf"\b(\d+) (?:\( (?:the )?|is the ){noun}\b|\b{noun} (?:[a-z]+ )?(?:\( |[,:] )(?:[a-z]+ )?(\d+)\b"
    )
    members = {
        float(match[1] or match[2])
        for block in candidate.blocks
        if not block.is_outside_model
        for match in pattern.finditer(block.text)
    }
    for key, entries in candidate.values.entries.items():
        if not key.arity and noun in candidate.get_description(key):
            members.add(entries[()])
    if len(members) != 1:
        raise UnsupportedAnswer(
            f"expected the quantifier in symbols, since the excluded `{noun}` matches {len(members)} set members"
        )
    return Number(members.pop())


def find_indicator_parameter(key: SymbolKey, description: str, problem: Problem) -> Declaration | None:
    """Return the only indicator parameter of `problem` that matches the set `key` and its `description`, or None."""
    set_concepts = {concept for text in problem.sets.values() for concept in extract_concepts(text)}
    indicators = [
        parameter
        for parameter in problem.parameters.values()
        if len(set(parameter.sets)) == len(parameter.axes) == key.arity + 1
        and re.match(r"1 (?:if|when)\b", parameter.description)
        and (get_declaration_concepts(parameter) - set_concepts) & extract_concepts(f"{key.name} {description}")
    ]
    return indicators[0] if len(indicators) == 1 and not _COMPLEMENT_WORD.search(description) else None


def define_all_but_first(set_name: str) -> FormulaDefinition:
    spec_set = Reference((), get_spec_set_key(set_name))
    first_member = Aggregate((IndexName("#member"), make_loop(["#member"], spec_set)), "min")
    return FormulaDefinition((), SetOperation((spec_set, ListLiteral((first_member,))), "minus"))


def define_indicated_subset(indicator: Declaration, indicator_key: SymbolKey, set_name: str) -> FormulaDefinition:
    """Define the members of `set_name` for which `indicator` is 1."""
    condition = make_comparison(Reference(tuple(map(IndexName, indicator.sets)), indicator_key), "=", Number(1.0))
    loop = make_loop([set_name], Reference((), get_spec_set_key(set_name)))
    body = Aggregate((IndexName(set_name), loop, condition), "set")
    return FormulaDefinition(tuple(name for name in indicator.sets if name != set_name), body)
