"""Determines the role of a formula from its position in its sentence.

A standalone formula is part of the model, and its label is not interpreted. A formula inside a sentence is ambiguous,
unless an allow-listed phrase asserts it or the grammar of the sentence makes it hypothetical. The patterns match the
lowercase text of a sentence, with § for each formula.
"""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from pytest_optfidelity.frontends.math.document.blocks import SectionKind
from pytest_optfidelity.frontends.math.document.statements import StatementRole
from pytest_optfidelity.frontends.math.lexer.tokens import WIDE_GAP, TokenKind
from pytest_optfidelity.frontends.math.parser.clause_groups import ClauseGroup, ClauseRun
from pytest_optfidelity.frontends.math.parser.nodes import (
    Comparison,
    Implication,
    Node,
    Number,
    Reference,
    Symbol,
    Word,
    get_relations,
)
from pytest_optfidelity.frontends.math.parser.sentences import FORMULA_PLACEHOLDER, Clause

MAX_BARE_LABEL_WORD_COUNT = 5
OPTION_REASON = "the formula is offered as an option"
_LABEL_END = re.compile(
    r"(?:^|[:|—=)\]#;]|=>|->|s\.t\.|subject to|such that|^\W*(?:where|with|and|add|or)|(?:^|: )either"
    r"|^(?:add )?(?:the )?constraints?)[ ,;*]*(?:and)?$|(?:^|: )for\b[^:]*§ ,$|\| (?:[\w-]+ ){1,2},$"
)
# Closed word classes. A prefix that contains one is a sentence, and not a label without a colon.
_FUNCTION_WORD = re.compile(
    r"\b(?:the|an?|is|are|be|was|were|we|it|this|that|if|when|then|so|thus|hence|since|because|not|no|to|of|by|at|as"
    r"|from|than|must|should|can|may|will|would|could|have|has|let|but|only|unless|for|or|e\.g|i\.e|\w+ing$"
    r"|twice|thrice|double|triple|half|times|minus|plus|log|ln|exp|sin|cos|tan|sqrt|abs|round|sum|max|min)\b|[^\w -]"
)
_ASSERTING_PHRASE = re.compile(
    r"(?:\b(?:so|so that|thus|hence|therefore|i\.e\.|that is|namely|let|define|set|fix|enforce"
    r"|bound|add|with|where|gives?|giving|gives us"
    r"|yields?|means|requires?|requiring|imposes?|needs?|get|have|satisfy|constraints? (?:is|are|becomes?)"
    r"|bounds?(?: (?:for|on|of) §)? (?:is|are)"
    r"|(?:expressed|written|represented|modell?ed|formulated|stated|enforced|given|captured) (?:as|by)"
    r"|(?:equivalent|simplifies|translates|leads) to|equivalently)|§(?: \w+){0,3} (?:, )?and)(?: that)?[ ,]*$"
)
# In "that is inconsistent with x <= 3", the preposition belongs to the predicate and asserts nothing.
_PREDICATE_COMPLEMENT = re.compile(r"\b(?:(?:is|are|be) (?:\w+ ){1,2}|conflicts? |compared? )with$")
# Phrases that add a formula to the model even after the model's last row.
ADDITION_PHRASE = re.compile(
    r"\b(?:(?:must|should|have to|need to) also|also (?:need|require|impose|add)|we (?:need|require|impose)"
    r"|must satisfy|add(?:ing)? the constraint|additional constraint)\b[^§]{0,60}$"
)
CORRECTION_PHRASE = re.compile(
    r"\b(?:wait ,|oops|correction|corrected|i (?:made|forgot|missed)|my mistake|(?:it|that|this) should (?:be|read)"
    r"|should have been|actually ,)|^(?:\w+ [,:] )?(?:replace|change)\b[^:]*§"
)
_MODAL_OR_NEGATION = re.compile(
    r"\b(?:not|no|never|\w+n't|without|would|could|might|may|instead|rather|mistake|wrong)\b"
)
_HYPOTHETICAL_PREFIX = re.compile(
    r"\b(?:if|when|whenever|whether|unless|otherwise|suppose|assuming|provided|e\.g|for (?:example|instance))\b"
)
EXAMPLE_PREFIX = re.compile(r"\b(?:e\.g\.|examples?|for instance|such as)[^§]{0,30}$")
_GENERAL_FORM_PREFIX = re.compile(r"\b(?:general|generic|standard|usual) (?:\w+ )?form(?:ula)? is$")
_DENIAL = re.compile(
    r"\b(?:not|never|\w+n't|without) (?:\w+ )?(?:impos|requir|add|includ|need"
    r"|us[ei]|enforc|mean|impl)\w*(?: \w+){0,3} §"
    r"|\bno (?:[\w-]+ ){0,3}(?:constraints?|rows?|bounds?)(?: \w+){0,4} §"
    r"|§[^:.§]*\b(?:is|are|was|were|been|be) (?:dropped|removed|omitted"
    r"|not (?:\w+ )?(?:added|imposed|included|needed|required))"
)
# A label or a lead-in that offers the formula as an option.
_OPTION_PHRASE = re.compile(
    r"(?:^|[(,] )optional(?:ly)?\b|\balternatively\b|\b(?:one|you) (?:could|can|may) (?:also )?(?:add|impose|use)"
    r"|\b(?:we|one) (?:could|might) |\bif (?:desired|needed|required|preferred|(?:you|we) (?:want|wish|prefer))\b"
    r"|^(?:if|when) § ?[,:]?$|\bmistake (?:is|would)\b|^case \d+ :"
    r"|^\( not (?:needed|required|enforced|imposed|used) \)$|^(?:wrong|incorrect) :$"
)
_OPTIONAL_WORD = re.compile(r"\boptional|\b(?:add|impose|include|enforce|require)\b")
_CONDITIONAL_DOMAIN = re.compile(r"(?:^|\( )if\b.*(?:integ|whole|binary|fraction|discrete|divisib|continuous)")
RESTATEMENT_PHRASE = re.compile(
    r"\b(?:equivalent\w*|i\.e|that is|simplif\w+|rearrang\w+|rewrit\w+|expand\w*|explicit\w*|specifically|numerically"
    r"|substitut\w+|lineari[sz]\w+|written out|for (?:this|the|our) (?:given )?(?:instance|data))\b|^or\b|=> ?$"
)
_INDEX_REMARK = re.compile(r"\( i\.e\.[^)]*\)")
MEANING_SUFFIX = re.compile(
    r"[ ,(]*(?:if|iff|when|whenever|means?|meaning|indicat\w+|denot\w+|represent\w*|otherwise|else)\b"
    r"| ?[-=]> [a-z]+ [a-z]+"
)
# "This enforces t <= u_ij for every chosen arc" states the conditional effect of a row.
_CONSEQUENCE_PREFIX = re.compile(
    r"\b(?:this|these|which|it) (?:\w+ )?(?:(?:en)?forces?|ensures?|guarantees?)(?: that)?$"
)
_CONDITION_SUFFIX = re.compile(r"(?:only )?(?:if|when|whenever|(?:for|on) (?:\w+ )?(?:chosen|selected|used|active))\b")
_DECLARING_PREFIX = re.compile(r"\b(?:let|define|declare|introduce|variables?|var)\b[^§]*$|^let §.*(?:[,;]|\band)$")
_HEDGED_PREFIX = re.compile(r"\b(?:if|or|could|may|not)\b[^§]*$")
_INITIAL_VALUE_PREFIX = re.compile(r"\b(?:initial\w*|start\w*|fix\w*|where|with)\b")


class Placement(NamedTuple):
    role: StatementRole
    reason: str = ""


_IN_SENTENCE = Placement(StatementRole.AMBIGUOUS, "the formula is inside a sentence")
_VALUE_MEANING = Placement(StatementRole.MEANING, "explains a value")
_HYPOTHESIS = Placement(StatementRole.MENTION, "hypothetical")


def is_standalone_run(run: ClauseRun) -> bool:
    """Return whether only a label or a connective precedes `run` in its sentence."""
    prefix = run.prefix_text
    if _LABEL_END.search(prefix) or (len(prefix) == 1 and unicodedata.category(prefix) == "So"):  # an unusual bullet
        return True
    if run.clauses[0].tokens[0].kind is TokenKind.AGGREGATE and re.search(r"(?:^|: |subject to |s\.t\. )the$", prefix):
        return True
    is_short = prefix.count(" ") < MAX_BARE_LABEL_WORD_COUNT and prefix[0].isalpha()
    return (is_short and not _FUNCTION_WORD.search(prefix)) or (
        run.clauses[0].tokens[0].gap == WIDE_GAP and prefix[-1].isalpha()
    )


def get_placement(run: ClauseRun, group: ClauseGroup, section: SectionKind, preamble_text: str) -> Placement:
    """Return the placement of `group`. `preamble_text` is the text that introduces the block of `run`."""
    first = next((clause for clause in group.clauses if clause.is_comparison), group.clauses[0])
    prefix = run.prefix_text
    is_sentence_subject = prefix.endswith(("constraint", "constraints")) and run.following_text[:1].isalpha()
    is_standalone = is_standalone_run(run) and not first.is_parenthetical and not is_sentence_subject
    if placement := _get_value_placement(first.node, run, group, section, is_standalone):
        return placement
    is_declaring = section is SectionKind.VARIABLES or bool(_DECLARING_PREFIX.search(prefix))
    is_bound = _has_only_bounds(group.clauses)
    if _OPTION_PHRASE.search(prefix) or (is_standalone and _is_described_as_optional(run, preamble_text, first.node)):
        is_optional_row = (
            _OPTIONAL_WORD.search(prefix)
            and FORMULA_PLACEHOLDER not in prefix
            and not EXAMPLE_PREFIX.search(prefix)
            and get_relations(first.node) != ("in",)
        )
        return Placement(StatementRole.AMBIGUOUS, OPTION_REASON) if is_standalone or is_optional_row else _HYPOTHESIS
    is_declaring = is_declaring or (
        first.is_parenthetical and _starts_with_subject(run, first) and section is not SectionKind.CONSTRAINTS
    )
    is_hedged = _HEDGED_PREFIX.search(prefix) or (first.is_parenthetical and _find_hypothesis(prefix))
    is_filter = get_relations(first.node) == (">",) and prefix.startswith("for ")  # "for each arc with c_ij > 0"
    if is_declaring and is_bound and not is_filter and (is_standalone or not is_hedged):
        return Placement(StatementRole.DECLARATION)
    if is_standalone:
        is_restatement = RESTATEMENT_PHRASE.search(prefix) or RESTATEMENT_PHRASE.search(
            _INDEX_REMARK.sub("", preamble_text)
        )
        return Placement(StatementRole.INLINE if is_restatement else StatementRole.STANDALONE)
    return _get_sentence_placement(run, first, is_bound and section is SectionKind.CONSTRAINTS)


def _is_described_as_optional(run: ClauseRun, preamble_text: str, node: Node | None) -> bool:
    is_conditional_domain = get_relations(node) == ("in",) and _CONDITIONAL_DOMAIN.search(
        f"{preamble_text} {run.prefix_text}".strip()
    )
    return bool(
        is_conditional_domain or _OPTION_PHRASE.search(preamble_text) or _OPTION_PHRASE.match(run.following_text)
    )


def _get_sentence_placement(run: ClauseRun, first: Clause, is_bound_among_constraints: bool) -> Placement:
    prefix = run.prefix_text
    if isinstance(first.node, Implication) and re.search(r"(?:^|: )if$", prefix):
        return Placement(StatementRole.INLINE)
    if (
        prefix.endswith((" than", " of"))
        and first.tokens[0].is_math
        and first.tokens[1:2]
        and not first.tokens[1].is_math
        and first.tokens[1].text == "="
    ):
        return Placement(StatementRole.MENTION, "translates a phrase")  # half more than `x` = `1.5x`
    if _CONSEQUENCE_PREFIX.search(prefix) and _CONDITION_SUFFIX.match(run.following_text):
        return Placement(StatementRole.MENTION, "explains a row")
    if _DENIAL.search(f"{prefix} § {run.suffix_text}"):
        return Placement(StatementRole.MENTION, "denied")
    if hypothesis := _find_hypothesis(prefix):
        # In "if it rains, x <= 3" the formula is a conditional constraint, and not itself a hypothesis.
        is_consequence = (
            hypothesis[0] in ("if", "when")
            and "§" not in prefix[hypothesis.end() :]
            and prefix.endswith((",", "then"))
            and not EXAMPLE_PREFIX.search(prefix)
        )
        return _IN_SENTENCE if is_consequence else _HYPOTHESIS
    if first.is_parenthetical:
        if _GENERAL_FORM_PREFIX.search(prefix):
            return Placement(StatementRole.MENTION, "explains a row")
        if first.node and is_binary_value(first.node) and Word("0") not in first.node.walk_tree():
            return _VALUE_MEANING
        is_asserted = (
            is_bound_among_constraints and prefix.endswith(("(", "( and")) and not run.following_text.strip(" )")
        )
        return Placement(StatementRole.INLINE) if is_asserted else _IN_SENTENCE
    last_phrase = re.split(r"[,;:] (?=\w)", prefix)[-1]
    is_asserted = bool(_ASSERTING_PHRASE.search(prefix) or ADDITION_PHRASE.search(prefix))
    is_asserted = is_asserted and not _PREDICATE_COMPLEMENT.search(prefix)
    return (
        Placement(StatementRole.INLINE) if is_asserted and not _MODAL_OR_NEGATION.search(last_phrase) else _IN_SENTENCE
    )


def _get_value_placement(
    node: Node | None, run: ClauseRun, group: ClauseGroup, section: SectionKind, is_standalone: bool
) -> Placement | None:
    """Return the role and reason of `node` if it is a numeric assignment in a description or sentence."""
    is_conditional = group.conditions or re.search(r"\b(?:if|when|otherwise|then)\b[ ,]*$", run.prefix_text)
    if is_binary_value(node) and (
        MEANING_SUFFIX.match(run.following_text) or (is_conditional and (run.suffix_text or not is_standalone))
    ):
        return _VALUE_MEANING
    is_in_description = run.prefix_text.startswith(FORMULA_PLACEHOLDER) and run.prefix_text.endswith("such that")
    if is_binary_value(node) and is_in_description and not group.quantifier:
        return _VALUE_MEANING
    if not group.quantifier and _is_condition_in_description(node, run):
        return _IN_SENTENCE
    match node:
        case Comparison((Symbol(), Number()), ("=",)) if section is SectionKind.VARIABLES or not is_standalone:
            if _find_hypothesis(run.prefix_text):
                return _HYPOTHESIS
            if _INITIAL_VALUE_PREFIX.search(run.prefix_text) and not group.conditions:
                return Placement(StatementRole.INLINE)
            if section is SectionKind.VARIABLES and is_binary_value(node):
                return _VALUE_MEANING
            return _IN_SENTENCE if is_standalone else None
    return None


def _is_condition_in_description(node: Node | None, run: ClauseRun) -> bool:
    """Return whether `node` sets all elements of a variable to 1 in the description of another symbol.

    An example is "p_j: the disk of file j, where x_ij = 1".
    """
    match node:
        case Comparison((Symbol() as symbol, Number(1)), ("=",)) if re.fullmatch(r"§ : .* where", run.prefix_text):
            indices = [item.text for item in symbol.walk_tree() if isinstance(item, Word)]
            return bool(indices) and all(map(str.isalpha, indices)) and run.sentence.clauses[0].node != symbol
    return False


def is_binary_value(node: Node | None) -> bool:
    """Return whether `node` is an equation between one symbol and the literal 0 or 1."""
    match node:
        case Comparison((Symbol() | Reference(), Number(0 | 1)), ("=",)):
            return True
    return False


def _has_only_bounds(clauses: Sequence[Clause]) -> bool:
    """Return whether the clauses state only domains and bounds, as in `x, y >= 0`."""
    comparisons = [clause.node for clause in clauses if isinstance(clause.node, Comparison)]
    return bool(comparisons) and all(
        node.relations == ("in",)
        or ("=" not in node.relations and all(isinstance(side, Symbol | Number) for side in node.children))
        for node in comparisons
    )


def _starts_with_subject(run: ClauseRun, clause: Clause) -> bool:
    """Return whether the sentence of `run` starts with an operand of `clause`, as in "x: vans (integer, x >= 0)"."""
    return (
        clause.node is not None
        and run.sentence.clauses[0].node in clause.node.children
        and run.prefix_text.startswith((FORMULA_PLACEHOLDER, "let", "|"))
    )


def _find_hypothesis(prefix: str) -> re.Match[str] | None:
    """Return the match of a conditional or example phrase in the last main clause of `prefix`, or None."""
    if prefix.startswith("if"):
        return _HYPOTHETICAL_PREFIX.match(prefix)
    return _HYPOTHETICAL_PREFIX.search(prefix, max(prefix.rfind(", and"), prefix.rfind(";"), 0))
