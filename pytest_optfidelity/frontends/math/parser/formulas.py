"""Parses the tokens of one clause with the lark grammar. An unconsumed token is an error."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple, cast

import lark

from pytest_optfidelity.errors import UnreadableAnswer
from pytest_optfidelity.frontends.math.lexer.notation import GREEK_NAMES
from pytest_optfidelity.frontends.math.lexer.tokens import Token, TokenKind, TokenScript
from pytest_optfidelity.frontends.math.parser.classification import convert_list_members
from pytest_optfidelity.frontends.math.parser.disambiguation import classify_script_tokens, disambiguate_tokens
from pytest_optfidelity.frontends.math.parser.nodes import (
    Add,
    Aggregate,
    Call,
    Comparison,
    Disjunction,
    Dots,
    Group,
    Implication,
    Multiply,
    Negate,
    Node,
    Number,
    NumberSet,
    Power,
    Range,
    Reciprocal,
    ScriptNode,
    Separator,
    SetOperation,
    Symbol,
    Word,
    get_relations,
    make_comparison,
)


def parse_formula(tokens: Sequence[Token]) -> tuple[Node, ...]:
    """Return the clauses of `tokens` and their `Separator` nodes. Raise `UnreadableAnswer` on a syntax error."""
    if not tokens:
        raise UnreadableAnswer("expected a formula, found an empty subscript or superscript")
    if (
        len(tokens) == 1
        and (atom := _make_atom(tokens[0]))
        and (tokens[0].kind is TokenKind.NAME or not tokens[0].scripts)
    ):
        return (atom,)
    try:
        return cast(tuple[Node, ...], _get_parser().parse(list(_iter_terminals(disambiguate_tokens(tokens)))))
    except lark.UnexpectedToken as error:
        if error.token.type == "$END":
            raise UnreadableAnswer(f"expected an operand or a closing bracket after `{tokens[-1].text}`") from None
        expected = "a number or a symbol" if "ATOM" in error.expected else "an operator"
        raise UnreadableAnswer(f"expected {expected}, found `{error.token.value.text}`") from None


class _Terminal(NamedTuple):
    """The payload of a lark token. lark converts it to a string, so `__str__` returns a constant."""

    text: str
    node: Node | None = None
    scripts: tuple[TokenScript, ...] = ()

    def __str__(self) -> str:
        return ""


def _iter_terminals(tokens: Sequence[Token]) -> Iterator[lark.Token]:
    for token in tokens:
        atom = _make_atom(token)
        yield lark.Token("ATOM" if atom else token.kind.value, _Terminal(token.text, atom, token.scripts))
        for script in token.scripts if token.kind in (TokenKind.NUMBER, TokenKind.CLOSE) else ():
            is_euclidean_norm = token.text == "norm" and [part.text for part in script.tokens] == ["2"]
            if script.kind == "^" or not (token.text == "}" or is_euclidean_norm):
                yield lark.Token("POWER" if script.kind == "^" else "UNKNOWN", _Terminal(script.kind, None, (script,)))


def _make_atom(token: Token) -> Node | None:
    match token.kind:
        case TokenKind.NAME:
            return Symbol(tuple(map(_parse_script, token.scripts)), token.text)
        case TokenKind.NUMBER:
            return Number(float(token.text))
        case TokenKind.NUMBER_SET:
            return NumberSet(token.text, "".join(part.text for script in token.scripts for part in script.tokens))
        case TokenKind.INFINITY:
            return Number(math.inf)
        case TokenKind.EMPTY_SET:
            return Group((), "{}")
        case TokenKind.ELLIPSIS:
            return Dots()
    return None


def _parse_script(script: TokenScript) -> ScriptNode:
    tokens = [token for token in script.tokens if token.text != "'"]
    texts = [token.text for token in tokens]
    if len(tokens) > 2 and (texts[0], texts[-1]) == ("(", ")") and "(" not in texts[1:]:
        tokens = tokens[1:-1]
    components: list[Node] = []
    start = depth = 0
    for index, token in enumerate([*tokens, Token(TokenKind.SEPARATOR, ",")]):
        depth += token.depth_change
        if index == len(tokens) or (not depth and token.text in (",", "->")):
            components += _parse_script_component(tokens[start:index]) if index > start else []
            start = index + 1
    return ScriptNode(tuple(components), script.kind)


def _parse_script_component(tokens: list[Token]) -> Sequence[Node]:
    if all(token.kind in (TokenKind.PLUS, TokenKind.MINUS, TokenKind.TIMES, TokenKind.PLUS_MINUS) for token in tokens):
        return [Word("".join(token.text for token in tokens))]
    is_text = all(
        token.kind in (TokenKind.NAME, TokenKind.WORD, TokenKind.NUMBER, TokenKind.AGGREGATE) and token.text != "mod"
        for token in tokens
    )
    if not is_text or any(script.kind == "[" for token in tokens for script in token.scripts):
        return parse_formula(classify_script_tokens(tokens))
    words = [token.text + "".join(part.text for script in token.scripts for part in script.tokens) for token in tokens]
    if len(words) > 1 and any(word in GREEK_NAMES and len(word) > 1 for word in words):  # x_{i\tau}
        return [Word(word) for word in words]
    has_long_word = any(len(word) > 2 and word.isalpha() for word in words)
    return [Word(("_" if has_long_word else "").join(words))]


def _make_product(factors: Sequence[Node]) -> Node:
    flattened = [part for factor in factors for part in (factor.children if isinstance(factor, Multiply) else [factor])]
    return flattened[0] if len(flattened) == 1 else Multiply(tuple(flattened))


def split_generator(node: Node) -> tuple[Node, tuple[Node, ...]] | None:
    """Return the body and the quantifier of `node` if it is a generator or a set comprehension, else None."""
    match node:
        case Group((body, Separator(text), first_clause, *_)) if not isinstance(body, Comparison):
            if text in ("for", ":", "|") or isinstance(first_clause, Comparison):
                return body, node.children[2:]
    return None


def _get_texts(terminals: Iterable[lark.Token]) -> tuple[str, ...]:
    return tuple(terminal.value.text for terminal in terminals)


def _build_items(children: list[Any]) -> tuple[Node, ...]:
    return tuple(child if isinstance(child, Node) else Separator(child.value.text) for child in children)


def _build_signed_term(children: list[Any]) -> Node:
    sign, term = children
    return Negate((term,)) if sign.type == "MINUS" else cast(Node, term)


def _build_sum(children: list[Any]) -> Node:
    return Add(
        (children[0], *(_build_signed_term(children[index : index + 2]) for index in range(1, len(children), 2)))
    )


def _build_product(children: list[Any]) -> Node:
    factors: list[Node] = []
    operators: list[str] = []
    for child in children:
        if not isinstance(child, Node):
            operators.append(child.type)
            continue
        if not operators and factors and isinstance(factors[-1], Number) and isinstance(child, Number):
            raise UnreadableAnswer(f"expected an operator between {factors[-1].value:g} and {child.value:g}")
        factor = Negate((child,)) if "MINUS" in operators else child
        if "MODULO" in operators:
            factors = [Call((_make_product(factors), factor), "mod")]
        else:
            factors.append(Reciprocal((factor,)) if "DIVIDE" in operators else factor)
        operators = []
    return _make_product(factors)


def _build_aggregate(children: list[Any]) -> Node:
    function, body = children[0].value.text, children[1]
    scripts = {
        script.kind: parse_formula(classify_script_tokens(convert_list_members(list(script.tokens))))
        for script in children[0].value.scripts
    }
    if quantifier := scripts.get("_") or scripts.get("["):
        return Aggregate((body, *_merge_upper_bound(quantifier, scripts.get("^"))), function)
    first, *other_factors = body.children if isinstance(body, Multiply) else [body]
    if generator := split_generator(first):
        return _make_product([Aggregate((generator[0], *generator[1]), function), *other_factors])
    if isinstance(first, Group) and first.children and isinstance(first.children[0], Comparison):
        if other_factors:
            return Aggregate((_make_product(other_factors), *first.children), function)
        return Aggregate((first.children[-1], *first.children[:-2]), function)
    if function != "sum" and isinstance(first, Group) and len(first.children) > 1:
        return _make_product([Call(first.children[::2], function), *other_factors])
    return Aggregate((body,), function)


def _merge_upper_bound(quantifier: tuple[Node, ...], superscript: tuple[Node, ...] | None) -> tuple[Node, ...]:
    """Return `quantifier` with its start value (`i = 1`) extended to a range whose upper bound is `superscript`."""
    if superscript is None:
        return quantifier
    for index, clause in enumerate(quantifier):
        if isinstance(clause, Symbol) and len(quantifier) == 1:
            clause = make_comparison(clause, "=", Number(1.0))
        if get_relations(clause) == ("=",):
            last = superscript[0].children[1] if isinstance(superscript[0], Comparison) else superscript[0]
            merged = make_comparison(clause.children[0], "=", Range((clause.children[1], last)))
            return (*quantifier[:index], merged, *quantifier[index + 1 :])
    raise UnreadableAnswer("expected `index = start` in the subscript of the sum")


def _build_power(children: list[Any]) -> Node:
    base, exponent = children[0], children[1].value.scripts[0].tokens
    if [token.kind for token in exponent] == [TokenKind.PLUS]:
        return Call((base, Number(0.0)), "max")
    return Power((base, parse_formula(classify_script_tokens(exponent))[0]))


def _build_call(children: list[Any]) -> Node:
    function, arguments = children[0].value.text, children[1].children[::2]
    if function == "range" and arguments:
        first, stop, *step = arguments if len(arguments) > 1 else (Number(0.0), *arguments)
        return Range((first, Add((stop, Negate((Number(1.0),)))), *step))
    return Call(arguments, "len" if function == "card" else function)


def _build_group(children: list[Any]) -> Node:
    (opening, closing), items = _get_texts(children[::2]), children[1]
    if opening == closing and len(items) == 1:
        return Call(items, "abs" if opening == "|" else opening)
    if opening + closing not in ("()", "[]", "{}", "[)", "(]"):
        raise UnreadableAnswer(f"expected the closing bracket for `{opening}`, found `{closing}`")
    return Group(items, opening + closing)


# lark looks up each rule's builder as an attribute of the transformer.
_RULE_BUILDERS = SimpleNamespace(
    items=_build_items,
    clause=lambda children: Implication(tuple(children[::2]), _get_texts(children[1::2])),
    disjunction=lambda children: Disjunction(tuple(children)),
    relation=lambda children: Comparison(tuple(children[::2]), _get_texts(children[1::2])),
    collection=lambda children: SetOperation(tuple(children[::2]), children[1].value.text),
    range=lambda children: Range(tuple(children)),
    sum=_build_sum,
    signed=_build_signed_term,
    product=_build_product,
    aggregate=_build_aggregate,
    leaf=lambda children: children[0].value.node,
    power=_build_power,
    percent=lambda children: _make_product([children[0], Reciprocal((Number(100.0),))]),
    fraction=lambda children: Multiply((children[0], Reciprocal((children[1],)))),
    call=_build_call,
    group=_build_group,
)


class _PassThroughLexer(lark.lexer.Lexer):
    def __init__(self, _: object) -> None:
        pass

    def lex(self, tokens: list[lark.Token]) -> Iterator[lark.Token]:  # type: ignore[override]
        return iter(tokens)


@cache
def _get_parser() -> lark.Lark:
    grammar = Path(__file__).with_name("grammar.lark").read_text("utf-8")
    return lark.Lark(grammar, start="items", parser="lalr", lexer=_PassThroughLexer, transformer=_RULE_BUILDERS)
