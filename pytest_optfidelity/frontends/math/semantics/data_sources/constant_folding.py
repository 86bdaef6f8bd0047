"""Evaluates the data definitions of a script from its syntax tree. The script is never executed.

Only literals, arithmetic, comprehensions, loops, helper functions and a few pure built-ins are interpreted. A statement
that uses anything else makes the names that it can modify unknown.
"""

import ast
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import suppress
from itertools import combinations, islice, pairwise, permutations, product
from typing import Any, NamedTuple

MAX_FOLDING_STEP_COUNT = 200_000
_BINARY_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Pow: math.pow,
}  # fmt: skip
_COMPARISON_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt,
    ast.GtE: operator.ge, ast.In: lambda item, items: item in items, ast.NotIn: lambda item, items: item not in items,
    ast.Is: operator.is_, ast.IsNot: operator.is_not,
}  # fmt: skip
_PURE_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "range": range, "len": len, "list": list, "tuple": tuple, "dict": dict, "sorted": sorted, "min": min, "max": max,
    "abs": abs, "float": float, "array": list, "tuplelist": list, "tupledict": dict,
    "set": lambda items=(): list(dict.fromkeys(items)),
    "zip": lambda *sequences: list(zip(*sequences, strict=False)),
    "enumerate": lambda *arguments: list(enumerate(*arguments)),
    "sum": lambda numbers: math.fsum(numbers), "int": int,
    "round": lambda number, digits=None: round(number, digits and min(max(digits, -30), 30)),
    "sqrt": math.sqrt, "hypot": math.hypot, "ceil": math.ceil, "floor": math.floor,
    "combinations": lambda *arguments: _list_up_to_step_limit(combinations(*arguments)),
    "permutations": lambda *arguments: _list_up_to_step_limit(permutations(*arguments)),
    "product": lambda *arguments: _list_up_to_step_limit(product(*arguments)),
}  # fmt: skip
_LIBRARY_NAMES = frozenset(["np", "numpy", "math", "itertools", "gp", "grb", "gurobipy"])
_MUTATING_METHODS = frozenset(
    ["append", "extend", "update", "pop", "remove", "insert", "clear", "setdefault", "add", "sort"]
)


class _NotConstantError(Exception):
    pass


class _ContinueLoop(Exception):
    """Signals a `continue` statement to the enclosing loop."""


def _list_up_to_step_limit(items: Iterable[Any]) -> list[Any]:
    """Return at most `MAX_FOLDING_STEP_COUNT + 1` of `items`, so that the caller can detect an exceeded limit."""
    return list(islice(items, MAX_FOLDING_STEP_COUNT + 1))


class FoldedConstant(NamedTuple):
    value: Any
    line_number: int


def fold_constants(tree: ast.Module) -> dict[str, FoldedConstant]:
    """Return the names of the module and of its functions that have a known value, with their defining lines."""
    evaluator = _ConstantEvaluator()
    evaluator.fold_body(tree.body)
    return {
        name: FoldedConstant(evaluator.values[name], line_number)
        for name, line_number in evaluator.line_numbers.items()
        if name in evaluator.values
    }


class _ConstantEvaluator:
    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self.line_numbers: dict[str, int] = {}
        self._step_count = 0
        self._functions: dict[str, ast.FunctionDef] = {}

    def fold_body(self, body: Iterable[ast.stmt]) -> None:
        for statement in body:
            if isinstance(statement, ast.FunctionDef) and _is_helper_function(statement):
                self._functions[statement.name] = statement
            elif isinstance(statement, ast.FunctionDef | ast.Try | ast.With) or (
                isinstance(statement, ast.If) and "__name__" in ast.dump(statement.test)
            ):
                self.fold_body(statement.body)
            else:
                self._fold_statement(statement)

    def _fold_statement(self, statement: ast.stmt) -> None:
        try:
            self._execute_statement(statement)
        except (
            _NotConstantError,
            _ContinueLoop,
            ArithmeticError,
            LookupError,
            TypeError,
            ValueError,
            RecursionError,
        ):
            called_names = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
            for name in _iter_modified_names(statement):
                self.values.pop(name, None)
            for function_name in called_names & self._functions.keys():
                for name in _iter_modified_names(self._functions[function_name], includes_locals=False):
                    self.values.pop(name, None)
        else:
            targets = (
                statement.targets
                if isinstance(statement, ast.Assign)
                else [statement.target]
                if isinstance(statement, ast.AnnAssign)
                else []
            )
            for name in (name for target in targets for name in _iter_modified_names(target)):
                self.line_numbers.setdefault(name, statement.lineno)

    def _count_steps(self, count: int) -> None:
        self._step_count += count
        if self._step_count > MAX_FOLDING_STEP_COUNT:
            raise _NotConstantError

    def _execute_statement(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Assign(targets, value_node):
                value = self._evaluate_expression(value_node)
                for target in targets:
                    self._assign_target(target, value)
            case ast.AnnAssign(target, _, ast.expr() as value_node):
                self._assign_target(target, self._evaluate_expression(value_node))
            case ast.For(target, iterable, body):
                for item in self._list_items(iterable):
                    self._assign_target(target, item)
                    with suppress(_ContinueLoop):
                        for inner in body:
                            self._execute_statement(inner)
            case ast.Expr(ast.Call(ast.Name(name)) as call) if name in self._functions:
                self._evaluate_expression(call)
            case ast.Expr(ast.Constant()):
                pass
            case ast.Continue():
                raise _ContinueLoop
            case ast.AugAssign(target, binary_operator, value_node):
                self._assign_target(target, self._evaluate_expression(ast.BinOp(target, binary_operator, value_node)))
            case ast.If(test, body, else_body):
                for inner in body if self._evaluate_expression(test) else else_body:
                    self._execute_statement(inner)
            case ast.Expr(
                ast.Call(ast.Attribute(receiver, "append" | "add" | "extend" | "update" as method), [argument], [])
            ):
                self._extend_collection(
                    self._evaluate_expression(receiver), method, self._evaluate_expression(argument)
                )
            case ast.Import() | ast.ImportFrom() | ast.Pass():
                pass
            case _:
                raise _NotConstantError

    def _extend_collection(self, collection: Any, method: str, argument: Any) -> None:
        """Apply `method` to `collection`. A set is represented as a list."""
        items = [argument] if method in ("append", "add") else argument
        self._count_steps(len(items) + len(collection) * (method in ("add", "update") and isinstance(collection, list)))
        if isinstance(collection, dict) and method == "update":
            collection.update(items)
        elif isinstance(collection, list):
            collection.extend(items)
            if method in ("add", "update"):
                collection[:] = dict.fromkeys(collection)
        else:
            raise _NotConstantError

    def _assign_target(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name):
                self.values[name] = value
            case ast.Tuple(items) | ast.List(items):
                for item, item_value in zip(items, value, strict=True):
                    self._assign_target(item, item_value)
            case ast.Subscript(container, index):
                self._evaluate_expression(container)[self._evaluate_expression(index)] = value
            case _:
                raise _NotConstantError

    def _list_items(self, node: ast.expr) -> list[Any]:
        return list(self._evaluate_expression(node))

    def _evaluate_expression(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Constant):
            return node.value
        value = self._evaluate_compound(node)
        is_new_collection = isinstance(value, Sized) and not isinstance(node, ast.Name | ast.Subscript)
        self._count_steps(1 + (len(value) if is_new_collection else 0))
        return value

    def _evaluate_compound(self, node: ast.expr) -> Any:
        evaluate = self._evaluate_expression
        match node:
            case ast.Name(name):
                return self.values[name]
            case ast.Attribute(_, "INFINITY" | "inf"):
                return math.inf
            case ast.List(items) | ast.Set(items):
                return list(map(evaluate, items))
            case ast.Tuple(items):
                return tuple(map(evaluate, items))
            case ast.Dict(keys, values):
                return {evaluate(key or ast.expr()): evaluate(value) for key, value in zip(keys, values, strict=True)}
            case ast.UnaryOp(ast.USub() | ast.Not() as unary_operator, operand):
                return -evaluate(operand) if isinstance(unary_operator, ast.USub) else not evaluate(operand)
            case ast.BinOp(left, binary_operator, right):
                return self._apply_operator(_BINARY_OPERATORS[type(binary_operator)], evaluate(left), evaluate(right))
            case ast.BoolOp(boolean_operator, operands):
                return (all if isinstance(boolean_operator, ast.And) else any)(map(evaluate, operands))
            case ast.Compare(left, relations, comparators):
                pairs = zip(relations, pairwise(map(evaluate, [left, *comparators])), strict=True)
                return all(_COMPARISON_OPERATORS[type(relation)](*pair) for relation, pair in pairs)
            case ast.IfExp(test, if_true, if_false):
                return evaluate(if_true if evaluate(test) else if_false)
            case ast.Subscript(container, index):
                return evaluate(container)[evaluate(index)]
            case ast.Slice(lower, upper, step):
                return slice(*(evaluate(limit) if limit else None for limit in (lower, upper, step)))
            case ast.JoinedStr(parts):
                return "".join(
                    str(evaluate(part.value if isinstance(part, ast.FormattedValue) else part))[:100] for part in parts
                )
            case (
                ast.ListComp(element, generators)
                | ast.GeneratorExp(element, generators)
                | ast.SetComp(element, generators)
            ):
                return [evaluate(element) for _ in self._iter_bindings(generators)]
            case ast.DictComp(key, value, generators):
                return {evaluate(key): evaluate(value) for _ in self._iter_bindings(generators)}
            case ast.Call(ast.Attribute(_, "array"), [argument], [ast.keyword("dtype")]):
                return evaluate(argument)
            case ast.Call(function, arguments, []):
                return self._call_function(function, list(map(evaluate, arguments)))
        raise _NotConstantError

    def _apply_operator(self, function: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
        if isinstance(left, list) and isinstance(right, int):
            self._count_steps(len(left) * max(right, 0))
        elif not (isinstance(left, list) and isinstance(right, list)) and not abs(left) < 1e30 > abs(right):
            raise _NotConstantError
        return function(left, right)

    def _iter_bindings(self, generators: Sequence[ast.comprehension]) -> Iterator[None]:
        """Assign the targets of a comprehension for each iteration, then restore the shadowed names."""
        if not generators:
            yield
            return
        shadowed = {
            name: self.values[name] for name in _iter_modified_names(generators[0].target) if name in self.values
        }
        for item in self._list_items(generators[0].iter):
            self._count_steps(1)
            self._assign_target(generators[0].target, item)
            if all(map(self._evaluate_expression, generators[0].ifs)):
                yield from self._iter_bindings(generators[1:])
        self.values |= shadowed

    def _call_defined_function(self, function: ast.FunctionDef, arguments: list[Any]) -> Any:
        """Interpret a function whose only `return` is its last statement. The caller's names are restored."""
        self._count_steps(len(self.values))
        outer_values = self.values
        self.values = outer_values | dict(
            zip([parameter.arg for parameter in function.args.args], arguments, strict=True)
        )
        try:
            for statement in function.body:
                if isinstance(statement, ast.Return):
                    return statement.value and self._evaluate_expression(statement.value)
                self._execute_statement(statement)
        finally:
            self.values = outer_values
        return None

    def _call_function(self, function: ast.expr, arguments: list[Any]) -> Any:
        match function:
            case ast.Attribute(receiver, "keys" | "values" | "items" | "get" as method):
                if not isinstance(mapping := self._evaluate_expression(receiver), dict):
                    raise _NotConstantError
                return mapping.get(*arguments) if method == "get" else list(getattr(mapping, method)())
            case ast.Name("multidict") | ast.Attribute(_, "multidict"):
                rows = {key: row if isinstance(row, list | tuple) else [row] for key, row in dict(*arguments).items()}
                return [
                    list(rows),
                    *(dict(zip(rows, column, strict=True)) for column in zip(*rows.values(), strict=True)),
                ]
            case ast.Name(name) if name in self._functions:
                return self._call_defined_function(self._functions[name], arguments)
            case ast.Name(name):
                return _PURE_FUNCTIONS[name](*arguments)
            case ast.Attribute(ast.Name(library), name) if library in _LIBRARY_NAMES:
                return _PURE_FUNCTIONS[name](*arguments)
        raise _NotConstantError


def _is_helper_function(function: ast.FunctionDef) -> bool:
    """Return whether `function` takes arguments and creates no solver model."""
    return bool(function.args.args) and not any(
        isinstance(node, ast.Attribute) and node.attr in ("Model", "createModel", "LpProblem")
        for node in ast.walk(function)
    )


def _iter_modified_names(tree: ast.AST, includes_locals: bool = True) -> Iterator[str]:
    """Yield each name whose value `tree` can mutate and, with `includes_locals`, each name that `tree` assigns."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and not includes_locals:
            continue
        is_target = isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
        if is_target or (isinstance(node, ast.Attribute) and node.attr in _MUTATING_METHODS):
            while isinstance(node, ast.Subscript | ast.Attribute):
                node = node.value
            if isinstance(node, ast.Name):
                yield node.id
