"""Converts the prose that restricts a quantifier, such as "except the last day", to `ProseFilter` nodes."""

import re
from collections.abc import Sequence

from pytest_optfidelity.frontends.math.parser.clause_groups import ClauseGroup, ClauseRun
from pytest_optfidelity.frontends.math.parser.nodes import IMPLICIT_RANGE, IndexName, Loop, Node, ProseFilter
from pytest_optfidelity.frontends.math.parser.quantifiers import filter_loops, get_bound_indices
from pytest_optfidelity.frontends.math.parser.sentences import Clause

_NOUN_BEFORE_INDEX = re.compile(r"\b(?:for|and) (?:all |each |every )?(non-\w+(?: \w+)?|[a-z]+)$")
EXCLUSION_SUFFIX = re.compile(
    r"[ ,(]*(?:is )?(?:except|excluding|other than|apart from|but|not) (?:for )?the "
    r"(\w+(?: (?:and|or) (?!all|each|every|for)(?:the )?\w+)?)"
)
# Restricts an index that has no explicit range.
_RESTRICTING_PHRASE = re.compile(
    r"\b(?:for|at) (?:all |each |every |any )?(?:the )?(intermediate|internal|interior"
    r"|transshipment|transit|other|remaining|subsequent|later)\b"
    r"|\b(?:all|each|every|any)\b[^.:]{0,40}\b(?:except|excluding"
    r"|other than) (?:for )?(?:the )?(\w+(?: \( § \))?(?: (?:and|or) (?:the )?\w+)?)"
)
# Selects members in words: "months 2 to 4", "in the last month", "for the cold items", "item i that is cold".
MEMBER_PHRASE = re.compile(
    r"\b(?P<noun>[a-z]{3,}) (?:\( )?(?P<numbers>\d+(?: (?:to|through) |-|–| – )\d+|\d+(?: (?:,|and|, and) \d+)+)"
    r"(?= ?[):,]| only|$)"
    r"|\b(?:in|for) (?:the (?:first|last|final)(?: \d+| two| three| four| five| six)?|every (?:second|third))"
    r" (?P<endpoint_noun>[a-z]{3,})"
    r"|\b(?:after|before|until|starting (?:from|in|with)) (?P<limit_noun>[a-z]{3,}) \d+(?= ?[):,]|$)"
    r"|^(?:for )?(?!constraint|equation|condition|rule|step|goal|row)(?P<label_noun>[a-z]{3,}) (?P<number>\d+)(?= :|$)"
    r"|\bfor the (?!two|three|four|five|six|given|different|various|individual)[a-z]+ (?P<subset_noun>[a-z]{3,}s)$"
    r"|\( (?:[a-z]+ ){0,2}(?P<only_noun>(?!integers|numbers|values)[a-z]{3,}s) only \)"
    r"|\b(?P<qualified_noun>[a-z]{3,}) § (?:that|which|whose) (?!exists?\b)[a-z ]+(?= :$|$)"
)
_PARITY_SUFFIX = re.compile(r"(?:is )?(odd|even)(?= [),.;:]|$)")
DISTINCT_PHRASE = re.compile(r"\b(?:distinct|different|for (?:each |every |all )?pairs? (?:of )?[a-z]+s §)(?!\w)")


def find_prose_filters(run: ClauseRun, group: ClauseGroup, quantifier: Sequence[Node]) -> list[Node]:
    """Return a `ProseFilter` for each loop of `group` that the adjacent words restrict."""
    loops = [loop for loop in filter_loops(quantifier) if len(loop.names) == 1]
    filters: list[Node] = []
    starts_with_index = loops and group.quantifier[0] is run.clauses[0] and loops[0].iterable == IMPLICIT_RANGE
    if starts_with_index and (match := _NOUN_BEFORE_INDEX.search(run.preceding_text)):
        filters.append(ProseFilter((IndexName(loops[0].names[0]),), match[1]))
    if loops and group.quantifier[-1] is run.clauses[-1] and (match := EXCLUSION_SUFFIX.match(run.following_text)):
        filters.append(ProseFilter((IndexName(loops[-1].names[0]),), f"except the {match[1]}"))
    return filters


def find_parity_filter(run: ClauseRun, quantifier: Sequence[Node]) -> list[Node]:
    """Return a `ProseFilter` for each index of `quantifier` that is followed by "odd" or "even" in or after `run`."""
    parts, texts = run.sentence.parts, run.sentence.part_texts
    if "odd" not in texts and "even" not in texts:
        return []
    bound_indices = get_bound_indices(quantifier)
    matches = (
        (parts[index], _PARITY_SUFFIX.match(" ".join(texts[index + 1 : index + 4])))
        for index in range(run.start, min(run.end + 3, len(parts)))
    )
    return [
        ProseFilter((IndexName(part.tokens[-1].text),), match[1])
        for part, match in matches
        if match and isinstance(part, Clause) and part.tokens[-1].text in bound_indices
    ]


def find_context_filter(quantifier: Sequence[Node], context_text: str) -> list[Node]:
    """Return `ProseFilter` nodes from `context_text` for the indices of `quantifier` that have no explicit range."""
    loops = [loop for loop in filter_loops(quantifier) if loop.iterable == IMPLICIT_RANGE]
    conditions = [node for node in quantifier if not isinstance(node, Loop)]
    is_filtered = any(
        not isinstance(node, ProseFilter) or node.phrase.startswith(("except", "non-")) for node in conditions
    )
    if is_filtered or not loops:
        return []
    indices = [IndexName(loop.names[0]) for loop in loops]
    match = _RESTRICTING_PHRASE.search(context_text) if len(loops) == 1 else None
    if (
        (members := MEMBER_PHRASE.search(context_text))
        and (not match or match[1])
        and not re.search("except|exclud|other than", context_text)
    ):
        return [ProseFilter((index,), members[0]) for index in indices]
    if match is None:
        return []
    phrase = (
        "except the source and sink"
        if match[1] in ("intermediate", "internal", "interior", "transshipment", "transit")
        else f"except the {match[2] or match[1]}"
    )
    return [ProseFilter((indices[0],), phrase.replace(" ( § )", ""))]
