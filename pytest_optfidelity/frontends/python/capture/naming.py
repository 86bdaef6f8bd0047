"""Assigns a family, an index and a source line to each variable and constraint of an exported model."""

import ast
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from pytest_optfidelity.frontends.python.capture.export import ExportedModel, ModelElement
from pytest_optfidelity.frontends.python.capture.origins import (
    Index,
    Origin,
    OriginTable,
    iterate_frame_values,
    iterate_leaves,
)
from pytest_optfidelity.frontends.python.protocol import CapturedModel, SourceLabel

_BRACKETED = re.compile(r"(.*?)_?[\[(](.*)[\])]")
_TOKEN = re.compile(r"[^\W_]+")


class _Binding(NamedTuple):
    """A Python name, with a mapping from variable id to that variable's index in the name's value."""

    name: str
    indices: dict[int, Index]
    is_positional: bool


class LabelAssigner:
    def __init__(self, source: str, tree: ast.Module, origins: OriginTable) -> None:
        self._lines, self._origins = source.split("\n"), origins
        self._statements: dict[int, ast.stmt] = {}
        # Breadth-first order maps each line to its innermost statement.
        nodes: list[ast.AST] = [tree]
        for node in nodes:
            nodes += (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr))
            if isinstance(node, ast.stmt):
                self._statements.update(dict.fromkeys(range(node.lineno, (node.end_lineno or 0) + 1), node))

    def label_model(self, exported: ExportedModel, notes: list[str]) -> CapturedModel:
        labels = self._label_variables(exported.variables), self._label_constraints(exported.constraints)
        objective_line = self._get_first_line(self._origins.get_line(exported.objective_key))
        return CapturedModel(exported.structure, *labels, objective_line, exported.default_lower, notes)

    def _label_constraints(self, elements: Sequence[ModelElement]) -> list[SourceLabel]:
        labels: dict[int, SourceLabel] = {}
        for line, positions in self._group_by_call_site(elements):
            names = [elements[position].name for position in positions]
            family = _find_name_stem(names) if len(set(names)) > 1 else _split_indexed_name(names[0])[0]
            for position in positions:
                label = elements[position].label or SourceLabel(
                    family or (f"line_{line}" if line else f"row_{position}"), None
                )
                labels[position] = replace(label, line=line)
        return [labels[position] for position in range(len(elements))]

    def _label_variables(self, elements: Sequence[ModelElement]) -> list[SourceLabel]:
        labels: dict[int, SourceLabel] = {}
        used_keys: set[tuple[str, Index]] = set()
        for line, positions, binding in self._iterate_declarations(elements):
            group_labels = self._label_group([elements[position] for position in positions], positions, binding)
            # Two declarations with the same name define different variables.
            for family in binding.name if binding else "", f"{group_labels[0].family}_{positions[0]}":
                if family and not used_keys.isdisjoint((label.family, label.index) for label in group_labels):
                    group_labels = [replace(label, family=family) for label in group_labels]
            used_keys.update((label.family, label.index) for label in group_labels)
            comment = self._find_comment(line)
            for position, label in zip(positions, group_labels, strict=True):
                words = dict.fromkeys((binding.name if binding else "", label.name, label.description, comment))
                labels[position] = replace(label, line=line, description="; ".join(filter(None, words)))
        name_counts = Counter(label.name for label in labels.values())
        ordered_labels = (labels[position] for position in range(len(elements)))
        return [label if name_counts[label.name] == 1 else replace(label, name="") for label in ordered_labels]

    def _group_by_call_site(self, elements: Sequence[ModelElement]) -> list[tuple[int | None, list[int]]]:
        """Group the indices of `elements` by call site, each group with the line that distinguishes its call site."""
        groups: dict[Hashable, tuple[Origin | None, list[int]]] = {}
        for position, element in enumerate(elements):
            origin = self._origins.get(element.key)
            if not (origin and origin.lines):
                groups[position] = None, [position]
            else:
                groups.setdefault((origin.call_site, element.label and element.label.family), (origin, []))[1].append(
                    position
                )
        sites = {origin.call_site for origin, _ in groups.values() if origin}
        prefix_counts = Counter(site[: depth + 1] for site in sites for depth in range(len(site)))

        def find_distinguishing_line(origin: Origin) -> int | None:
            # A helper function with several call sites is identified by the line of its caller.
            lines = (
                line for depth, line in enumerate(origin.lines) if prefix_counts[origin.call_site[: depth + 1]] == 1
            )
            return self._get_first_line(next(lines, origin.lines[-1]))

        return [(origin and find_distinguishing_line(origin), positions) for origin, positions in groups.values()]

    def _iterate_declarations(
        self, elements: Sequence[ModelElement]
    ) -> Iterator[tuple[int | None, list[int], _Binding | None]]:
        bindings = self._find_bindings(elements)
        for line, positions in self._group_by_call_site(elements):
            group = [elements[position] for position in positions]
            binding = self._select_binding(group, bindings, line)
            scalar_bindings = [] if binding else [self._select_binding([element], bindings, line) for element in group]
            # As in `chairs, tables = (model.addVar() for _ in range(2))`.
            if scalar_bindings and all(candidate and () in candidate.indices.values() for candidate in scalar_bindings):
                yield from (
                    (line, [position], candidate)
                    for position, candidate in zip(positions, scalar_bindings, strict=True)
                )
            else:
                yield line, positions, binding

    def _get_first_line(self, line: int | None) -> int | None:
        return self._statements[line].lineno if line in self._statements else line

    def _find_bindings(self, elements: Sequence[ModelElement]) -> dict[int, list[_Binding]]:
        """Map the id of each variable in `elements` to the bindings that contain it."""
        keys = [
            element.key
            for element in elements
            if not element.label and self._origins.handles.get(element.key) is not None
        ]
        bindings: dict[int, list[_Binding]] = {id(self._origins.handles[key]): [] for key in keys}
        frames = dict.fromkeys(frame for key in keys for frame in self._origins[key].frames)
        values = {(name, id(value)): value for frame in frames for name, value in iterate_frame_values(frame)}
        for (name, _), value in values.items():
            leaves = [
                (index, id(leaf), is_positional)
                for index, leaf, is_positional in iterate_leaves(value)
                if id(leaf) in bindings
            ]
            binding = _Binding(name, {leaf: index for index, leaf, _ in leaves}, all(item[2] for item in leaves))
            for leaf in binding.indices:
                bindings[leaf].append(binding)
        return bindings

    def _select_binding(
        self, group: Sequence[ModelElement], bindings: dict[int, list[_Binding]], line: int | None
    ) -> _Binding | None:
        """Return the one of `bindings` that contains all of `group`, preferring a name on `line`, then the smallest."""
        ids = [id(self._origins.handles.get(element.key)) for element in group]
        complete_bindings = [
            binding for binding in bindings.get(ids[0], ()) if all(candidate in binding.indices for candidate in ids)
        ]
        line_tokens = re.findall(r"\w+", self._lines[line - 1]) if line else []
        return min(
            complete_bindings,
            key=lambda candidate: (candidate.name not in line_tokens, len(candidate.indices), candidate.is_positional),
            default=None,
        )

    def _label_group(
        self, group: Sequence[ModelElement], positions: Sequence[int], binding: _Binding | None
    ) -> list[SourceLabel]:
        if group[0].label:
            labels = zip((element.label for element in group), positions, strict=True)
            return [
                replace(label, index=(position,)) if label.is_generated else label
                for label, position in labels
                if label
            ]
        names = [element.name for element in group]
        container_indices = [
            binding.indices[id(self._origins.handles[element.key])] if binding else () for element in group
        ]
        stem = _find_name_stem(names, container_indices[0])
        if (
            len(group) == 1
            and names[0]
            and not (
                binding and container_indices[0] and _is_family_member(names[0], stem, container_indices[0], binding)
            )
        ):
            family, index = _split_indexed_name(names[0])
            return [SourceLabel(family, None, names[0], index)]
        family = stem or (binding.name if binding else f"variable_{positions[0]}")
        name_indices = [
            _split_indexed_name(name)[1] or _parse_index(_TOKEN.findall(name.removeprefix(stem))) for name in names
        ]
        if (
            all(name_indices)
            and len(set(name_indices)) == len(name_indices)
            and (binding is None or _prefers_name_indices(binding, container_indices, name_indices))
        ):
            container_indices = name_indices
        elif binding is None and len(group) > 1:
            container_indices = [(position,) for position in range(len(group))]
        return [SourceLabel(family, None, name, index) for name, index in zip(names, container_indices, strict=True)]

    def _find_comment(self, line: int | None) -> str:
        """Return the trailing comment of the statement on `line`, or a preceding comment specific to that statement."""
        if line not in self._statements:
            return ""
        statement = self._statements[line]
        last_line = statement.end_lineno or statement.lineno
        # `end_col_offset` is a UTF-8 byte offset.
        trailing_text = self._lines[last_line - 1].encode()[statement.end_col_offset :].decode().strip()
        previous_line = self._lines[statement.lineno - 2].strip() if statement.lineno > 1 else ""
        next_line = "".join(self._lines[last_line : last_line + 1]).strip()
        comment = trailing_text if trailing_text or next_line[:1] not in ("", "#") else previous_line
        return comment.lstrip("# ") if comment.startswith("#") else ""


def _split_indexed_name(name: str) -> tuple[str, Index]:
    """Split a `name` such as `x[0,1]` or `x(0,1)` into its family and its index."""
    parts = _BRACKETED.fullmatch(name)
    if not (parts and parts[1]):
        return name, ()
    return parts[1], _parse_index([member.strip(" _'\"") for member in parts[2].split(",")])


def _parse_index(tokens: Sequence[str]) -> Index:
    return tuple(int(token) if token.isdecimal() and len(token) < 19 else token for token in tokens)


def _find_name_stem(names: Sequence[str], first_index: Index = ()) -> str:
    """Return the common prefix of `names`, without the part that belongs to an index."""
    prefix = "".join(letters[0] for letters in takewhile(lambda item: len(set(item)) == 1, zip(*names, strict=False)))
    if bracket := re.search(r"[\[(]", prefix):
        prefix = prefix[: bracket.start()]
    elif first_index and (offset := _find_member_offset(first_index[0], names[0])) in range(1, len(prefix) + 1):
        prefix = prefix[:offset]
    elif any(name[len(prefix) :][:1].isalpha() for name in names):
        prefix = re.sub(r"[^\W_]*$", "", prefix)
    else:
        prefix = prefix.rstrip("0123456789")
    return prefix.rstrip("_ .,:-")


def _find_member_offset(member: int | str, name: str) -> int | None:
    match = re.search(rf"(?<=[\W_]){re.escape(str(member))}(?![^\W_])", name)
    return match.start() if match else None


def _prefers_name_indices(binding: _Binding, container_indices: Sequence[Index], name_indices: Sequence[Index]) -> bool:
    """Return whether `name_indices` identify the variables better than `container_indices`."""
    if len(container_indices[0]) > len(name_indices[0]):
        # A container of several families has one extra index, which selects the family.
        return len(binding.indices) > len(container_indices)
    return binding.is_positional


def _is_family_member(name: str, stem: str, index: Index, binding: _Binding) -> bool:
    """Return whether `name`, the only variable of its call site, is indexed, as after a single-iteration loop."""
    return len(binding.indices) == 1 or (stem != name and _find_member_offset(index[0], name) is not None)
