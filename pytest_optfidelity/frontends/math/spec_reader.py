"""Reads statements whose symbols are all declared, as a spec's are."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from pytest_optfidelity.errors import UnreadableAnswer
from pytest_optfidelity.frontends.math.document.subject_lists import expand_clauses
from pytest_optfidelity.frontends.math.lexer.tokenizer import tokenize_formula
from pytest_optfidelity.frontends.math.lexer.tokens import TokenKind
from pytest_optfidelity.frontends.math.lowering.expressions import ExpressionLowerer
from pytest_optfidelity.frontends.math.parser.clause_groups import ClauseGroup, split_groups, split_runs
from pytest_optfidelity.frontends.math.parser.index_names import IndexUsage, collect_clauses, infer_index_usage
from pytest_optfidelity.frontends.math.parser.name_resolution import NameResolver
from pytest_optfidelity.frontends.math.parser.nodes import Comparison, Conjunction, IndexName, Node, Reference
from pytest_optfidelity.frontends.math.parser.quantifiers import (
    add_conditions,
    build_quantifier,
    find_free_indices,
    get_bound_indices,
    get_only_index,
)
from pytest_optfidelity.frontends.math.parser.sentences import FORMULA_PLACEHOLDER, Sentence, parse_sentences
from pytest_optfidelity.frontends.math.parser.symbol_splitter import SymbolSplitter
from pytest_optfidelity.frontends.math.parser.words import find_symbol_words
from pytest_optfidelity.frontends.math.semantics.symbol_table import SymbolRole
from pytest_optfidelity.ir import symbolic_model as ir
from pytest_optfidelity.ir.problem import Declaration
from pytest_optfidelity.ir.sparse_model import Source
from pytest_optfidelity.ir.symbolic_model import SymbolKey


class SpecStatementReader:
    def __init__(
        self,
        roles: Mapping[SymbolKey, SymbolRole],
        shapes: Mapping[SymbolKey, Sequence[str]],
        member_labels: Collection[str],
        sparse_sets: Mapping[str, Declaration],
    ) -> None:
        self._names = {key.name for key in roles}
        self._scalar_parameters = [
            key.name for key, role in roles.items() if role is SymbolRole.PARAMETER and not key.arity
        ]
        self._shapes, self._member_labels, self._sparse_sets = shapes, member_labels, sparse_sets
        self._lowerer = ExpressionLowerer(roles, self._infer_range)

    def read_objective(self, source: Source) -> ir.Statement:
        groups, resolver = self._parse_groups(source.text)
        nodes = [clause.node for group in groups for clause in (*group.clauses, *group.quantifier)]
        if len(nodes) != 1 or nodes[0] is None or isinstance(nodes[0], Comparison):
            raise UnreadableAnswer("expected one expression without a relation as the objective")
        return self._lowerer.lower_objective(resolver.resolve_statement(nodes[0], None), source)

    def read_statements(self, source: Source) -> Iterator[ir.Statement]:
        groups, resolver = self._parse_groups(source.text)
        for group in groups:
            written_quantifier = resolver.resolve_quantifier(group.get_quantifier_nodes())
            bound_indices = get_bound_indices(written_quantifier)
            formulas = [formula.body for formula in expand_clauses(group.clauses, is_strict=True)]
            if not formulas or None in formulas or not group.clauses[-1].is_comparison:
                raise UnreadableAnswer("expected a comparison with <=, >= or ==")
            for formula in filter(None, formulas):
                body = add_conditions(
                    resolver.resolve_statement(formula, bound_indices), resolver.resolve_conditions(group)
                )
                if unbound := [name for name in find_free_indices(body) if name not in bound_indices]:
                    raise UnreadableAnswer(f"expected `for {unbound[0]} in ...`")
                # Every written loop is kept, whether or not the statement uses its index.
                quantifier = build_quantifier(Conjunction((body, *map(IndexName, bound_indices))), written_quantifier)
                if not (statements := self._lowerer.lower_statement(body, quantifier, source)):
                    raise UnreadableAnswer("expected a statement that contains a declared variable")
                yield from statements

    def _parse_groups(self, text: str) -> tuple[list[ClauseGroup], NameResolver]:
        # A declared name is a symbol even if it is `free` or `max`.
        tokens = [
            token.convert_to(TokenKind.DECLARED_NAME)
            if token.kind is TokenKind.WORD and token.text in self._names
            else token
            for token in tokenize_formula(text.replace("'", "").replace('"', ""))
        ]
        sentence = Sentence(
            [
                part
                for sentence in parse_sentences(tokens, find_symbol_words([tokens], {}), {})
                for part in sentence.parts
            ]
        )
        if error := next((clause.error for clause in sentence.clauses if clause.node is None), None):
            raise UnreadableAnswer(error)
        runs = split_runs(sentence)
        other_words = (
            (f"{runs[0].prefix_text} {runs[0].suffix_text}" if runs else sentence.text)
            .replace(FORMULA_PLACEHOLDER, "")
            .split()
        )
        if len(runs) != 1 or set(other_words) - {"if", ",", "(", ")"}:
            raise UnreadableAnswer(f"`{other_words[0]}` is not defined" if other_words else "expected one statement")
        usage = IndexUsage(infer_index_usage(runs, has_spec_sets=True).index_names - self._names)
        splitter = SymbolSplitter(
            collect_clauses(runs), usage, self._names, self._member_labels, self._sparse_sets, self._scalar_parameters
        )
        return split_groups(runs[0], usage.index_names), NameResolver(splitter)

    def _infer_range(self, index_name: str, tree: Node) -> ir.Node:
        for reference in tree.find_all(Reference):
            for index, set_name in zip(reference.children, self._shapes.get(reference.key, ()), strict=False):
                if get_only_index(index) == index_name:
                    return ir.Node("set", (), SymbolKey(set_name))
        raise UnreadableAnswer(f"expected a range for index `{index_name}`")
