"""Converts decorated indices, such as `j_1`, `j_2` and `\\bar j`, to plain index names."""

import itertools
from collections.abc import Iterator, Sequence

from pytest_optfidelity.frontends.math.lexer.notation import INDEX_DECORATIONS
from pytest_optfidelity.frontends.math.lexer.tokens import Token, TokenKind, TokenLine


def rename_decorated_indices(lines: Sequence[TokenLine]) -> None:
    """Replace the decoration of each quantified index in `lines` with three or more primes, to form a unique name."""
    scripts = [script for line in lines for script in _iter_script_tokens(line.tokens)]
    decorated_in_scripts = {_get_decoration(token) for script in scripts for token in script} - {None}
    if not decorated_in_scripts:
        return
    sequences = [*(line.tokens for line in lines), *scripts]
    quantified_letters = {letter for tokens in sequences for letter in _iter_quantified_letters(tokens)}
    for token in itertools.chain.from_iterable(sequences):
        decoration = _get_decoration(token)
        if decoration and decoration in decorated_in_scripts and token.text in quantified_letters:
            token.text, token.scripts = token.text + "'" * (3 + INDEX_DECORATIONS.index(decoration[1])), ()


def _iter_script_tokens(tokens: Sequence[Token]) -> Iterator[Sequence[Token]]:
    for token in tokens:
        for script in token.scripts:
            yield script.tokens
            yield from _iter_script_tokens(script.tokens)


def _get_decoration(token: Token) -> tuple[str, str] | None:
    if len(token.scripts) != 1 or len(token.text) != 1 or not token.text.islower():
        return None
    decoration = "".join(script_token.text for script_token in token.scripts[0].tokens)
    return (token.text, decoration) if decoration in INDEX_DECORATIONS else None


def _iter_quantified_letters(tokens: Sequence[Token]) -> Iterator[str]:
    """Yield each decorated letter in `tokens` that precedes `in` or is compared with the same letter (`j_1 < j_2`)."""
    for left, relation, right in zip(tokens, tokens[1:], tokens[2:], strict=False):
        is_membership = relation.text == "in" and right.kind in (TokenKind.NAME, TokenKind.WORD)
        if (is_membership or (relation.text in ("<", "!=") and left.text == right.text)) and _get_decoration(left):
            yield left.text
