"""Splits each written symbol into a name and indices, using all symbols of the answer as evidence.

`x_{ij}`, `x[i][j]` and `xij` are `x` with two indices, so `x_{12}` is too. `c^e_i` and `food_min_f` have one index.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pytest_optfidelity.frontends.math.lexer.notation import GREEK_NAMES, NAME_QUALIFIERS
from pytest_optfidelity.frontends.math.parser.index_names import MAX_FUSED_INDEX_COUNT, IndexUsage, split_letters
from pytest_optfidelity.frontends.math.parser.nodes import (
    Add,
    Comparison,
    Group,
    IndexName,
    Label,
    Multiply,
    Node,
    Number,
    Power,
    Reference,
    ScriptNode,
    Symbol,
    TupleLiteral,
    Word,
    get_plain_name,
    get_relations,
)
from pytest_optfidelity.ir.problem import Declaration
from pytest_optfidelity.ir.symbolic_model import SymbolKey
from pytest_optfidelity.ir.word_similarity import normalize_name

_NUMBERED_NAME = re.compile(r"([^\W\d]+?)(\d\w*)")
_FUSED_NAME = re.compile(r"(\w)([a-z]{1,3})")
_NAME_SUFFIX_START = re.compile(r"[_^\d]")


class ScriptComponent(NamedTuple):
    script_kind: str
    node: Node


class SymbolSplitter:
    def __init__(
        self,
        trees: Collection[Node],
        index_usage: IndexUsage,
        declared_names: Iterable[str],
        member_labels: Collection[str],
        sparse_sets: Mapping[str, Declaration],
        member_parameters: Iterable[str],
    ) -> None:
        """Record the symbols of `trees`. `declared_names` and the lowercase `member_labels` come from the spec."""
        self.index_names = index_usage.index_names
        self._member_constants = index_usage.member_constants
        self._subscript_letters = self.index_names | self._member_constants
        self._tuple_sizes = dict(_iter_tuple_indices(trees, sparse_sets)) if sparse_sets else {}
        self._declared_names = {normalize_name(name): name for name in declared_names}
        self._member_labels = member_labels
        # A name of one or two letters can also be a label or concatenated indices.
        self._member_parameters = {
            normalize_name(name): name
            for name in member_parameters
            if len(name) > 2 and name.lower() not in member_labels
        }
        self._arities: defaultdict[str, set[int]] = defaultdict(set)
        self._literal_subscripts: defaultdict[str, set[str]] = defaultdict(set)
        self._standalone_names: set[str] = set()
        self._numbered_superscript_names: set[str] = set()
        symbols: dict[Symbol, None] = {}
        for tree in trees:
            subjects = (tree,) if _starts_with_product(tree) else (tree, *tree.children[:1])
            self._standalone_names.update(node.text for node in subjects if isinstance(node, Symbol))
            symbols.update(dict.fromkeys(tree.find_all(Symbol)))
        self._single_letters = {
            symbol.text[0] for symbol in symbols if not symbol.text[1:].isalpha()
        } - self.index_names
        self._unindexed_names = {symbol.text for symbol in symbols if not symbol.children}
        for symbol in symbols:
            self._record_usage(symbol)

    def split_symbol(self, symbol: Symbol) -> Node:
        """Return an `IndexName`, a `Reference` whose indices can still contain symbols, or a product of these."""
        if not symbol.children and symbol.text in self.index_names:
            indices = self._expand_tuple_index(IndexName(symbol.text))
            return TupleLiteral(indices) if len(indices) > 1 else indices[0]
        if factors := self._split_factors(symbol):
            return Multiply(tuple(map(self.split_symbol, factors)))
        name, components = self._split_base_name(symbol)
        if components[-1:] == [("^", Word("2"))] and name not in self._numbered_superscript_names:
            return Power((self.split_symbol(symbol.replace_children(symbol.children[:-1])), Number(2.0)))
        if self._is_power(symbol):
            return Power((self.split_symbol(symbol.replace_children(())), components[0].node))
        return self._make_reference(name, self._split_components(name, components, len(components)))

    def _make_reference(self, name: str, components: Sequence[ScriptComponent]) -> Reference:
        has_known_arity = sum(not _is_name_suffix(component) for component in components) in self._arities[name]
        # `s_0` is a name of its own if the answer has no `s_t`.
        is_only_zero = len(components) == 1 and self._literal_subscripts[name] == {"0"} and not self._arities[name]
        indices: list[Node] = []
        for component in components:
            script_kind, node = component
            if not isinstance(node, Word):
                indices += self._expand_tuple_index(node)
                continue
            is_member = (
                node.text.isdigit() or has_known_arity or script_kind == "[" or node.text.lower() in self._member_labels
            )
            if _is_name_suffix(component) or not is_member or is_only_zero:
                name += f"{script_kind}{node.text}"
            else:
                indices.append(Number(float(node.text)) if node.text.isdecimal() else Label(node.text))
        return Reference(tuple(indices), SymbolKey(name, len(indices)))

    def _is_power(self, symbol: Symbol) -> bool:
        """Return whether the superscript of `symbol` is an exponent and not an index, as in `r^{t-1}`."""
        match symbol.children:
            case (ScriptNode((exponent,), "^"),) if symbol.text in self._unindexed_names:
                is_index = isinstance(exponent, Word) and exponent.text in self.index_names
                return isinstance(exponent, Add) or (is_index and symbol.text in GREEK_NAMES)
        return False

    def _expand_tuple_index(self, node: Node) -> tuple[Node, ...]:
        """Expand `node` to one index per component if it ranges over tuples, such as the endpoints of arcs."""
        if not isinstance(node, IndexName) or node.name not in self._tuple_sizes:
            return (node,)
        return tuple(IndexName(f"{node.name}.{position + 1}") for position in range(self._tuple_sizes[node.name]))

    def _split_factors(self, symbol: Symbol) -> list[Symbol]:
        """Return the one-letter factors of `symbol` if it is an implicit product (`Mz_j`), or else an empty list."""
        letters = re.findall(r"[A-Za-z]\d*", symbol.text)
        if (
            not 1 < len(letters) <= 3
            or "".join(letters) != symbol.text
            or normalize_name(symbol.text) in self._declared_names
        ):
            return []
        if symbol.text in self._standalone_names or not {letter[0] for letter in letters} <= self._single_letters | {
            "M"
        }:
            return []
        return [*(Symbol((), letter) for letter in letters[:-1]), Symbol(symbol.children, letters[-1])]

    def _split_base_name(self, symbol: Symbol) -> tuple[str, list[ScriptComponent]]:
        components = [
            ScriptComponent(script.kind, node)
            for script in symbol.children
            if isinstance(script, ScriptNode)
            for node in script.children
        ]
        name, consumed_count = self._match_declared_name(symbol.text, components)
        if not name:
            name = symbol.text
            match = _NUMBERED_NAME.fullmatch(name) or (not components and _FUSED_NAME.fullmatch(name))
            # `u0_g` is the initial value of `u_gt`, and has one index.
            if (
                match
                and not (match[2] == "0" and components)
                and (match[2][0].isdigit() or set(match[2]) <= self.index_names)
            ):
                name, components = match[1], [ScriptComponent("_", Word(match[2])), *components]
        return name, [
            ScriptComponent(kind, self._classify_component(node)) for kind, node in components[consumed_count:]
        ]

    def _match_declared_name(self, text: str, components: Sequence[ScriptComponent]) -> tuple[str, int]:
        """Return the longest declared name formed by `text` and a prefix of `components`, and that prefix's length."""
        words = [text]
        for script_kind, node in components if self._declared_names else ():
            if script_kind != "_" or not isinstance(node, Word):
                break
            words.append(node.text)
        for count in reversed(range(len(words)) if self._declared_names else ()):
            prefix = "_".join(words[: count + 1])
            declared_name = self._declared_names.get(normalize_name(prefix))
            if declared_name == prefix or (
                declared_name and len(normalize_name(prefix)) > 3 and words[count] not in self.index_names
            ):
                return prefix, count
        return "", 0

    def _classify_component(self, node: Node) -> Node:
        if isinstance(node, Number) and node.value % 1 == 0:
            return Word(str(int(node.value)))
        text = node.text if isinstance(node, Word) else get_plain_name(node)
        if text in self._member_constants:
            return Reference((), SymbolKey(text))
        if text and (name := self._member_parameters.get(normalize_name(text))) and text not in self.index_names:
            return Reference((), SymbolKey(name))
        return IndexName(text) if text in self.index_names else Word(text) if text else node

    def _split_components(
        self, name: str, components: Sequence[ScriptComponent], component_count: int
    ) -> list[ScriptComponent]:
        return [
            ScriptComponent(component.script_kind, node)
            for component in components
            for node in self._split_concatenated_indices(name, component, component_count)
        ]

    def _split_concatenated_indices(self, name: str, component: ScriptComponent, component_count: int) -> list[Node]:
        """Split `component` into concatenated indices, such as `ij`, or `12` if `name` has two indices elsewhere."""
        script_kind, node = component
        match node:
            case Add((Symbol((), text), *terms)) if self._is_index_concatenation(text):  # x_{it-1}
                *leading, last = (self._classify_component(Word(letter)) for letter in split_letters(text))
                return [*leading, Add((last, *terms))]
            case Multiply((Symbol(()), Group(), *_)):  # x_{i(t-1)}
                return list(map(self._classify_component, node.children))
            case Symbol((ScriptNode(indices, "["),), text) if text in self.index_names:
                return list(map(self._classify_component, (Word(text), *indices)))
            case Word(text) if script_kind != "[" and text.lower() not in self._member_labels:
                arities = self._arities[name]
                fits_arity = component_count == 1 and 1 not in arities and len(text) in arities and script_kind == "_"
                is_label = (
                    1 in arities and len(text) not in arities and text.istitle() and text.isalpha()
                )  # `x_{Gi}` beside `x_i`
                if (self._is_index_concatenation(text) and not is_label) or (
                    fits_arity and (text.isupper() or text.lower() not in NAME_QUALIFIERS)
                ):
                    return [self._classify_component(Word(letter)) for letter in split_letters(text)]
        return [node]

    def _is_index_concatenation(self, text: str) -> bool:
        letters = split_letters(text)
        if not 1 < len(letters) <= MAX_FUSED_INDEX_COUNT or text.lower() in NAME_QUALIFIERS or text in self.index_names:
            return False
        is_subscript = all(
            letter in self._subscript_letters or letter.isdigit() or letter.isupper() for letter in letters
        )
        return is_subscript and not self.index_names.isdisjoint(letters)

    def _record_usage(self, symbol: Symbol) -> None:
        name, components = self._split_base_name(symbol)
        if ("^", Word("1")) in components:
            self._numbered_superscript_names.add(name)
        indices = [
            component.node
            for component in self._split_components(name, components, 0)
            if not _is_name_suffix(component)
        ]
        texts = [index.text for index in indices if isinstance(index, Word)]
        self._literal_subscripts[name].update(texts)
        if all(map(str.isdigit, texts)) and (len(indices) > 1 or len(texts) < len(indices)):
            self._arities[name].add(len(indices))


def _is_name_suffix(component: ScriptComponent) -> bool:
    """Return whether `component` is part of the name, as in `x^+` and `d_max`, and not an index."""
    script_kind, node = component
    if not isinstance(node, Word):
        return False
    return script_kind == "^" or node.text.lower() in NAME_QUALIFIERS or not node.text.replace("_", "").isalnum()


def _starts_with_product(tree: Node) -> bool:
    """Return whether `tree` is an inequality with a scripted left side and a non-numeric right side.

    Its first name can then be an implicit product, such as `Ly_t` in `Ly_t <= x_t`.
    """
    is_inequality = get_relations(tree)[:1] in (("<=",), (">=",))
    return is_inequality and bool(tree.children[0].children) and not isinstance(tree.children[1], Number)


def _iter_tuple_indices(trees: Iterable[Node], sparse_sets: Mapping[str, Declaration]) -> Iterator[tuple[str, int]]:
    for comparison in (comparison for tree in trees for comparison in tree.find_all(Comparison)):
        if comparison.relations == ("in",):
            index_name, set_name = map(get_plain_name, comparison.children)
            if index_name and set_name in sparse_sets and len(sparse_sets[set_name].sets) > 1:
                yield index_name, len(sparse_sets[set_name].sets)


def get_base_name(key: SymbolKey) -> str:
    """Return the name of `key` up to its first subscript, superscript or digit."""
    return _NAME_SUFFIX_START.split(key.name)[0]
