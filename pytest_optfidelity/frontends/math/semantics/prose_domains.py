"""Reads domains and bounds from an allow-list of phrases, such as "both are whole numbers"."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile

from pytest_optfidelity.frontends.math.document.blocks import SectionKind, TextBlock
from pytest_optfidelity.frontends.math.document.placement import OPTION_REASON
from pytest_optfidelity.frontends.math.document.statements import Statement, StatementRole
from pytest_optfidelity.frontends.math.parser.nodes import (
    Comparison,
    ListLiteral,
    Node,
    Number,
    NumberSet,
    Range,
    Reference,
    find_numbers,
    get_brackets,
    get_relations,
    make_comparison,
)
from pytest_optfidelity.frontends.math.parser.quantifiers import build_quantifier
from pytest_optfidelity.frontends.math.parser.sentences import FORMULA_PLACEHOLDER
from pytest_optfidelity.frontends.math.semantics.descriptions import Glossary, SymbolDescription

# "An integer program" names the model class, and is no variable's domain.
_NOT_MODEL_CLASS = (
    r"(?![- ]?(?:(?:integer|linear|valued)[- ])*(?:program|model|problem|optimi|solver|solution|knapsack|lp))"
)
_DOMAIN_PHRASES = {
    "B": re.compile(
        r"\b(?:binar(?:y|ies)|boolean|0-1|0 ?/ ?1|0 or 1|zero-one|1 ?= ?yes"
        r"|1\b.*\b0\b.*otherwise|1\b.*\botherwise\b.*\b0|1 if\b.*(?:\b0 if|(?:else"
        rf"|otherwise)\W+0))\b{_NOT_MODEL_CLASS}"
    ),
    "Z": re.compile(
        r"(?<!mixed-)(?<!mixed )(?<!non-)\b(?:integers?|integral|int"
        rf"|(?:cannot|can't) be fractional|whole[- ]numbers?|whole(?= ?\)?$))\b{_NOT_MODEL_CLASS}"
    ),
    "R": re.compile(r"\b(?:continuous|reals?(?= number|-valued|\W*$)|free$|unrestricted)"),
    "+": re.compile(
        r"\b(?:non-? ?negative|(?:cannot|can't|not) be negative|never negative"
        r"|at least (?:zero|0))\b|(?<!\w)>=0\b(?!\.)"
    ),
    "++": re.compile(r"\bpositive (?:integers?|whole)"),
}
_ANY_DOMAIN_WORD = re.compile(r"bina|bool|int|whole|contin|real|free|unrestr|negative|fractional|zero|[01]")
_HEDGE = re.compile(
    r"\b(?:or(?! 1\b)|not(?! be negative)|no|nor|could|may|might"
    r"|can(?: also)? be (?:set|treated|made|restricted|either)"
    r"|optional\w*|typically|usually|depending|relax\w*|unless|if (?!@)(?!\w+ @)"
    r"|ensures?|because|since|although|though)\b"
)
_CONDITIONAL_SENTENCE = re.compile(
    r"(?:^|: )\W*(?:if|optional\w*|alternatively|unless)\b(?!.*\botherwise)"
    r"|\b(?:drop|relax|ignore|remove|omit)\w* the (?:requirement|restriction|condition) that"
)
_FRACTION_PROHIBITION = re.compile(
    r"^no (?:fractional|partial|fractions)\b|^(?:fractional|partial|fractions)\b.* not (?:allowed|permitted|possible)"
)
# The domain is the predicate of its subject, as in "x and y must be non-negative integers".
_COPULA = (
    r"(?:are|is|be|as|take|takes|to)(?: (?:all|both|also|only|strictly|a|an|on|required|restricted"
    r"|constrained|assumed|to|be))*"
)
_DOMAIN_START = (
    r"(?:non-? ?negative|integers?|integral|int|whole|binary|boolean|continuous|real|free|unrestricted"
    r"|positive|>= ?0|0 or 1|0-1|either 0)\b"
)
_NEGATED_PREDICATE = r"\b(?:(?:cannot|can't|not) be negative|(?:cannot|can't) be fractional)"
_PREDICATE = re.compile(rf"\b(?:{_COPULA}|all|both|variables?) {_DOMAIN_START}|{_NEGATED_PREDICATE}")
_DIRECT_PREDICATE = re.compile(
    r"(?:\W|and |@\w+ |for |all |both |each |they |must |should |need |have |also |which "
    rf"|{_COPULA} )*(?:{_DOMAIN_START}|{_NEGATED_PREDICATE})"
)
_ALL_VARIABLES_SUBJECT = re.compile(
    r"\b(?:(?:all|both|the|each|every)(?: (?:of|the|two|three|four|these|families"
    r"|sets|decision))* (?:variables?|quantities)"
    r"|(?:both|all|they)(?= (?:are|must|should|non|integer))|^\W*(?:decision )?variables (?=are|must|should))\b"
)
# A claim about the optimum, as in "an optimal solution is integral", restricts no variable.
_SOLUTION_SUBJECT = re.compile(r"\b(?:optimum|optimal solutions?) (?:is|are|will)\b")
# The end of one variable's description that also applies to the variables before it.
_SHARED_SUFFIX = re.compile(
    r"\b(?:both|all) (?:\w+ )?(?:are|must|non|whole|integer|binary|contin).*|\( [a-z -]*(?:integers|numbers|reals) \)$"
)
_DOMAIN_NAME_LIST = re.compile(
    r"(?:(?:non-? ?negativity|integrality)(?: and | , | / )?){1,2}"
    r"(?: constraints?| restrictions?)?(?: (?:of|on|for) (?:all|the)(?: decision)? variables)?"
)
_NUMBER = r"(\d+(?:\.\d+)?)"
_BOUND_PHRASE = re.compile(
    r"(?:^|[(,] |\b(?:is|be|and|each|number|integer) |\b(?=not exceeding|capped at))"
    rf"(?:(?:at most|no more than|up to|not exceeding|capped at) {_NUMBER}"
    rf"|(?:at least|no less than) {_NUMBER}"
    rf"|between {_NUMBER} , {_NUMBER})(?= ?(?:[),]|$))"
)


@dataclass(frozen=True, slots=True)
class DescribedVariables(Node):
    """The variables that a natural-language domain applies to: those that match `text`, or all if it is empty."""

    text: str = ""


def parse_domain_phrase(text: str, prefix_text: str = "") -> NumberSet | None:
    """Return the variable domain that `text` declares, or None if it is absent or hypothetical."""
    if not _ANY_DOMAIN_WORD.search(text) or _CONDITIONAL_SENTENCE.search(f"{prefix_text} {text}"):
        return None
    offsets: dict[str, int] = {}
    for kind, pattern in _DOMAIN_PHRASES.items():
        for match in pattern.finditer(text):
            if "otherwise" in match[0] or "1 if" in match[0] or _is_domain_asserted(text, match):
                offsets.setdefault(kind, match.start())
    if not offsets:
        return None
    letter = next((letter for letter in "BZR" if letter in offsets), "")
    if offsets.get("R", len(text)) < offsets.get(letter, 0):
        letter = "R"
    return NumberSet(letter, "" if letter == "B" else "+" if "+" in offsets else "++" if "++" in offsets else "")


def _is_domain_asserted(text: str, match: re.Match[str]) -> bool:
    before = re.split(r"[,;:(]", text[: match.start()])[-1]
    after = re.split(r"[,;:()—#|]| as | since | because | to ", text[match.end() :])[0]
    is_hedged = _HEDGE.search(before) or re.match(r"\W*(?:[a-z]+ )?(?:or|if)\b(?! ?[1@])", after)
    is_adjective = before.endswith("of ") and re.match(
        r" (?!variable|decision|value)[a-z]+s\b", after
    )  # "number of binary switches"
    describes_other_symbol = re.search(r"\b(?:to|with|by) (?:the )?$", before) and re.fullmatch(
        r"(?: variables?)? [A-Za-z§] ?", after
    )  # "links x to binary y"
    return not (is_hedged or is_adjective or describes_other_symbol)


def iter_prose_domains(
    blocks: Sequence[TextBlock], glossary: Glossary, statements: Iterable[Statement]
) -> Iterator[Statement]:
    reader = _ProseDomainReader(blocks, glossary, statements)
    yield from reader.iter_description_domains()
    yield from reader.iter_heading_domains()
    yield from reader.iter_sentence_domains()
    yield from reader.iter_named_domains()


class _ProseDomainReader:
    def __init__(self, blocks: Sequence[TextBlock], glossary: Glossary, statements: Iterable[Statement]) -> None:
        self._blocks = blocks
        self._descriptions: defaultdict[int, list[SymbolDescription]] = defaultdict(list)
        for description in glossary.descriptions:
            if description.section is not SectionKind.COMMENTARY:
                self._descriptions[description.block.index].append(description)
        self._statements: defaultdict[int, list[Statement]] = defaultdict(list)
        for statement in statements:
            self._statements[statement.block.index].append(statement)
        self._consumed_sentence_blocks: set[int] = set()

    def iter_description_domains(self) -> Iterator[Statement]:
        for descriptions in list(self._descriptions.values()):
            for description in descriptions:
                if description.section is not SectionKind.PARAMETERS:
                    yield from self._iter_described_bounds(description)
                if (domain := _parse_described_domain(description)) and (role := _get_description_role(description)):
                    self._consumed_sentence_blocks.add(description.block.index)
                    yield self._make_statement(description, domain, role)
                if (suffix := _SHARED_SUFFIX.search(description.shared_text)) and (
                    domain := parse_domain_phrase(suffix[0])
                ):
                    peers = (
                        peer
                        for peer in descriptions
                        if peer.is_definition
                        and peer is not description
                        and peer.prefix_text in description.prefix_text
                    )
                    yield from (self._make_statement(peer, domain) for peer in peers)

    def _iter_described_bounds(self, description: SymbolDescription) -> Iterator[Statement]:
        for collection in description.collections:
            is_interval = len(collection.children) == 2 and (
                get_brackets(collection) == "[]" or find_numbers(collection)[:1] == [0]
            )
            if is_interval or isinstance(collection, NumberSet | Range):
                yield self._make_statement(description, collection)
        text = description.shared_text
        is_declaration = description.section is SectionKind.VARIABLES or (
            description.section is SectionKind.NONE and description.prefix_text.strip() in ("", "let")
        )
        if is_declaration and not re.search(r"\b(?:must|should)\b", text):
            matches = (
                _BOUND_PHRASE.finditer(text)
                if description.is_definition and not _HEDGE.search(description.prefix_text)
                else iter(())
            )
        else:
            # Among the constraints, the symbol must be the whole subject of its sentence.
            is_subject = len(description.block.clauses) <= 3 and description.block.text.removeprefix(
                f"{description.block.title} : "
            ).startswith(("§ is", "§ must be", "§ should be"))
            matches = islice(_BOUND_PHRASE.finditer(text), int(is_subject))
        for match in matches:
            limits = Number(float(match[2] or match[3] or "inf")), Number(float(match[1] or match[4] or "inf"))
            yield self._make_statement(description, ListLiteral(limits, "[]"))

    def iter_heading_domains(self) -> Iterator[Statement]:
        """Yield the domains of the variables that are listed under a heading such as "Binary variables:"."""
        for heading in self._blocks:
            if heading.section is not SectionKind.VARIABLES or not heading.title or heading.is_outside_model:
                continue
            if heading.clauses and heading.heading_kind is not SectionKind.VARIABLES:
                continue
            has_sign = any(
                clause.is_parenthetical and [token.text for token in clause.tokens] == [">=", "0"]
                for clause in heading.clauses
            )
            if (domain := parse_domain_phrase(heading.title + " >=0" * has_sign)) is None:
                continue
            self._consumed_sentence_blocks.add(heading.index)
            if not parse_domain_phrase(heading.text[len(heading.title) :]):
                for description in self._descriptions[heading.index]:
                    if get_relations(description.clause) != ("in",) and ";" not in description.prefix_text:
                        yield self._make_statement(description, domain)
            for block in takewhile(
                lambda block: (
                    block.section is SectionKind.VARIABLES
                    and (not block.title or block.title.startswith(("let", "for ")))
                    and (block.clauses or block.title)
                ),
                islice(self._blocks, heading.index + 1, None),
            ):
                for description in self._descriptions[block.index]:
                    is_listed = description.is_definition or (
                        not description.shared_text and isinstance(description.clause, Reference)
                    )
                    own_domain = _parse_described_domain(description)
                    is_overridden = get_relations(description.clause) == ("in",) or (own_domain and own_domain.letter)
                    if is_listed and description.prefix_text.strip(" ,") in ("", "let") and not is_overridden:
                        yield self._make_statement(description, domain)

    def iter_sentence_domains(self) -> Iterator[Statement]:
        for block in self._blocks:
            if (
                block.index in self._consumed_sentence_blocks
                or block.is_outside_model
                or block.section is SectionKind.PARAMETERS
            ):
                continue
            owners = [
                description
                for index in range(block.index - 3, block.index)
                for description in self._descriptions.get(index, ())
                if description.is_definition
            ]
            is_attribute = (
                owners
                and block.section is not SectionKind.CONSTRAINTS
                and block.line.indent > owners[-1].block.line.indent
            )
            if is_attribute and not block.clauses and (domain := parse_domain_phrase(block.text)):
                yield self._make_statement(owners[-1], domain)  # "- Domain: non-negative integers", under its variable
                continue
            for sentence in block.sentences:
                text = (
                    sentence.text.removeprefix(f"{block.title} :")
                    if len(block.title) < len(sentence.text) - 2 and not _PREDICATE.search(block.title)
                    else sentence.text
                )
                if _FRACTION_PROHIBITION.search(text.strip()):
                    body = make_comparison(DescribedVariables(), "in", NumberSet("Z"))
                    yield Statement(
                        block, StatementRole.AMBIGUOUS, body, reason="the domain is mentioned in a sentence"
                    )
                elif _PREDICATE.search(text) and (
                    domain := parse_domain_phrase(re.sub(r" \( [^)]*[a-z][^)]*\)", "", text))
                    or parse_domain_phrase(text)
                ):
                    yield from self._iter_subjectless_domains(text, domain, block)

    def iter_named_domains(self) -> Iterator[Statement]:
        """Yield the domain that a list item such as "Non-negativity" names, if no other statement gives that domain."""
        for block in self._blocks:
            if (
                not block.is_list_item
                or block.section is not SectionKind.CONSTRAINTS
                or block.is_outside_model
                or not _DOMAIN_NAME_LIST.fullmatch(block.text)
            ):
                continue
            domains = [
                statement for statements in self._statements.values() for statement in statements if statement.is_domain
            ]
            has_type = any(statement.relations == ("in",) for statement in domains) or bool(
                self._consumed_sentence_blocks
            )
            domain = NumberSet(
                "Z" * ("integrality" in block.text and not has_type), "+" * ("negativity" in block.text and not domains)
            )
            following_blocks = self._blocks[block.index + 1 : block.index + 2]
            if domain != NumberSet("") and not any(
                other.line.indent > block.line.indent or (other.clauses and not other.is_list_item)
                for other in following_blocks
            ):
                yield Statement(block, StatementRole.STANDALONE, make_comparison(DescribedVariables(), "in", domain))

    def _iter_subjectless_domains(self, text: str, domain: NumberSet, block: TextBlock) -> Iterator[Statement]:
        """Yield `domain` for the variables of adjacent sign constraints, or else for those that `text` describes."""
        role = _get_default_role(block)
        introduces_next = block.text.endswith(":") or (
            block.index + 1 < len(self._blocks) and self._blocks[block.index + 1].line.is_display_math
        )
        formulas = [
            statement
            for index in range(block.index, block.index + 1 + introduces_next)
            for statement in self._statements[index]
            if statement.body and statement.is_certain and not statement.sense
        ]
        if formulas and all(statement.is_domain for statement in formulas):
            following = (
                statement for index in range(block.index, block.index + 4) for statement in self._statements[index]
            )
            if domain.letter and not any(statement.relations == ("in",) for statement in following):
                for statement in formulas:
                    assert statement.bounded_reference is not None
                    yield Statement(
                        block,
                        role,
                        make_comparison(statement.bounded_reference, "in", NumberSet(domain.letter)),
                        statement.quantifier,
                    )
        elif _ALL_VARIABLES_SUBJECT.search(text) and FORMULA_PLACEHOLDER not in text.removesuffix("§ )").removesuffix(
            "§"
        ):
            yield Statement(block, role, make_comparison(DescribedVariables(), "in", domain))
        elif (
            not formulas
            and not text.endswith(":")
            and not re.match(r"\W*(?:this|it)\b", text)
            and FORMULA_PLACEHOLDER not in text
        ):
            if block.section not in (SectionKind.CONSTRAINTS, SectionKind.VARIABLES) or _SOLUTION_SUBJECT.search(text):
                return
            yield Statement(block, role, make_comparison(DescribedVariables(text), "in", domain))

    def _make_statement(
        self, description: SymbolDescription, domain: Node, role: StatementRole | None = None
    ) -> Statement:
        if isinstance(domain, NumberSet) and domain.modifier == "++" and isinstance(description.clause, Comparison):
            domain = NumberSet(domain.letter)
        block, body = description.block, make_comparison(description.reference, "in", domain)
        formulas = [statement for statement in self._statements[block.index] if statement.body is not None]
        if any(statement.reason == OPTION_REASON for statement in formulas):
            role = StatementRole.AMBIGUOUS
        quantifier = build_quantifier(body, *(statement.quantifier for statement in formulas))
        return Statement(
            block, role or _get_default_role(block), body, quantifier, reason="the domain is mentioned in a sentence"
        )


def _get_default_role(block: TextBlock) -> StatementRole:
    return StatementRole.STANDALONE if block.section is SectionKind.CONSTRAINTS else StatementRole.DECLARATION


def _parse_described_domain(description: SymbolDescription) -> NumberSet | None:
    clause, text = description.clause, description.shared_text
    match clause:
        case Comparison((_, Number(value)), ("=",)):  # `x = 1` followed by "if packed, 0 otherwise"
            text = f"{value:g} {text}"
        case Comparison((_, last), relations) if relations != ("in",) and not isinstance(last, Number):
            return None
    return parse_domain_phrase(text, description.prefix_text)


def _get_description_role(description: SymbolDescription) -> StatementRole | None:
    """Return the role of the domain in `description`, or None if its text is the label of a formula."""
    text, block = description.shared_text, description.block
    is_label = bool(block.title) and block.title.startswith(text[: len(block.title)].partition(" , ")[0])
    if is_label and isinstance(description.clause, Comparison) and description.section is SectionKind.CONSTRAINTS:
        return (
            StatementRole.AMBIGUOUS
            if get_relations(description.clause) != ("in",) and Number(0) in description.clause.children
            else None
        )
    is_declaration = description.section is not SectionKind.CONSTRAINTS and (
        description.is_definition or description.section is SectionKind.VARIABLES
    )
    is_declaration = is_declaration or bool(
        re.search(rf"{_DOMAIN_START}(?: \w+)? variables?$", description.prefix_text)
    )
    is_predicate = _DIRECT_PREDICATE.match(text) or _PREDICATE.search(text) or is_label
    if is_declaration or is_predicate or (description.is_definition and description.is_descriptive):
        return _get_default_role(block)
    return StatementRole.AMBIGUOUS
