"""Resolves the main reference and each alternative of a spec into a complete, unparsed model."""

import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pytest_optfidelity.ir.problem import Declaration
from pytest_optfidelity.spec.declarations import parse_declarations
from pytest_optfidelity.spec.schema import AlternativeEntry, ModelEntry, SpecFile, VariableEntry
from pytest_optfidelity.spec.yaml_loader import KeyPath, YamlDocument
from pytest_optfidelity.util.text import format_suggestion

SCRIPT_SUFFIXES = (".py", ".py.txt")


class LocatedText(NamedTuple):
    text: str
    key_path: KeyPath


class VariableDefinition(NamedTuple):
    declaration: Declaration
    entry: VariableEntry
    key_path: KeyPath


@dataclass(frozen=True)
class ModelVariant:
    # None for the main reference.
    name: str | None
    key_path: KeyPath
    # The file that replaces the variables, the objective and the constraints.
    reference: LocatedText | None = None
    variables: dict[str, VariableDefinition] = field(default_factory=dict)
    # The last element of its key path is the sense.
    objective: LocatedText | None = None
    constraints: dict[str, list[LocatedText]] = field(default_factory=dict)
    redundant: dict[str, KeyPath] = field(default_factory=dict)
    # The auxiliary variables of a reference script.
    auxiliary: tuple[str, ...] = ()

    @property
    def is_script(self) -> bool:
        return self.reference is not None and self.reference.text.lower().endswith(SCRIPT_SUFFIXES)


def resolve_variants(spec_file: SpecFile, document: YamlDocument) -> list[ModelVariant]:
    """Return the main reference and the alternatives of `spec_file`, or an empty list for an optimum-only spec."""
    has_optimum = spec_file.optimum is not None or any(entry.optimum is not None for entry in spec_file.instances)
    if has_optimum and not spec_file.model_fields_set & {*ModelEntry.model_fields, "alternatives"}:
        return []
    variants = [_read_variant(None, spec_file, spec_file, document)]
    for name, entry in spec_file.alternatives.items():
        alternative = _read_variant(name, entry, spec_file, document)
        is_complete = alternative.reference or (
            alternative.variables and alternative.objective and alternative.constraints and not entry.without
        )
        variants.append(alternative if is_complete else _apply_changes(variants[0], alternative, entry, document))
    for variant in variants:
        _check_model_is_complete(variant, document)
    return variants


def _read_variant(name: str | None, entry: ModelEntry, spec_file: SpecFile, document: YamlDocument) -> ModelVariant:
    key_path: KeyPath = () if name is None else ("alternatives", name)
    model_keys = entry.model_fields_set & {"variables", "minimize", "maximize", "constraints", "without"}
    is_script = (entry.reference or "").lower().endswith(SCRIPT_SUFFIXES)
    if entry.reference is not None and model_keys:
        raise document.make_error(
            (*key_path, "reference"), f"`reference` and `{min(model_keys)}` are mutually exclusive"
        )
    if entry.reference is not None and not is_script and (len(spec_file.instances) > 1 or spec_file.random):
        message = f"`{entry.reference}` describes only one instance; remove `random` and all but one of `instances`"
        raise document.make_error((*key_path, "reference"), message)
    if entry.auxiliary and not is_script:
        raise document.make_error((*key_path, "auxiliary"), "`auxiliary` requires `reference` to be a Python script")
    if entry.minimize is not None and entry.maximize is not None:
        raise document.make_error(
            (*key_path, "maximize"), "a spec requires exactly one objective: `minimize` or `maximize`"
        )
    descriptions = {key: item.about for key, item in entry.variables.items()}
    variables = zip(
        parse_declarations((*key_path, "variables"), descriptions, spec_file, document),
        entry.variables.items(),
        strict=True,
    )
    sense = "minimize" if entry.maximize is None else "maximize"
    return ModelVariant(
        name,
        key_path,
        None if entry.reference is None else LocatedText(entry.reference, (*key_path, "reference")),
        {item.name: VariableDefinition(item, value, (*key_path, "variables", key)) for item, (key, value) in variables},
        None if getattr(entry, sense) is None else LocatedText(getattr(entry, sense), (*key_path, sense)),
        {
            family: [LocatedText(text, (*key_path, "constraints", family, index)) for index, text in enumerate(texts)]
            for family, texts in entry.constraints.items()
        },
        {item: (*key_path, "redundant", index) for index, item in enumerate(entry.redundant)},
        tuple(entry.auxiliary),
    )


def _apply_changes(
    main: ModelVariant, changes: ModelVariant, entry: AlternativeEntry, document: YamlDocument
) -> ModelVariant:
    if main.reference:
        raise document.make_error(
            changes.key_path,
            "a `reference` file cannot be partially overridden; define a complete model in the alternative",
        )
    if not (changes.variables or changes.objective or changes.constraints or entry.without):
        raise document.make_error(
            changes.key_path, f"the alternative `{changes.name}` must differ from the main reference"
        )
    for index, family in enumerate(entry.without):
        if family not in main.constraints:
            raise document.make_error(
                (*changes.key_path, "without", index), f"constraint `{family}` not found in `constraints`"
            )
    variables = main.variables | dict(changes.variables)
    for name in main.variables.keys() & changes.variables.keys():
        original, override = main.variables[name], changes.variables[name]
        merged_entry = original.entry.model_copy(update=override.entry.model_dump(exclude_unset=True))
        variables[name] = VariableDefinition(
            replace(override.declaration, description=merged_entry.about.strip()), merged_entry, override.key_path
        )
    texts = [changes.objective, *(item for family in changes.constraints.values() for item in family)]
    used_words = set(re.findall(r"\w+", " ".join(item.text for item in texts if item)))
    for name in changes.variables.keys() - main.variables.keys():
        if not any(word == name or word.startswith(f"{name}_") for word in used_words):
            cause = f"no statement uses the new variable `{name}`{format_suggestion(name, main.variables)}"
            raise document.make_error(changes.variables[name].key_path, cause)
    changed_names = {*entry.without, *changes.constraints, *changes.variables}
    inherited = {name: key_path for name, key_path in main.redundant.items() if name not in changed_names}
    return replace(
        changes,
        variables=variables,
        objective=changes.objective or main.objective,
        constraints={name: item for name, item in main.constraints.items() if name not in entry.without}
        | changes.constraints,
        redundant=changes.redundant if "redundant" in entry.model_fields_set else inherited,
    )


def _check_model_is_complete(variant: ModelVariant, document: YamlDocument) -> None:
    if variant.reference:
        document.read_referenced_file(*variant.reference)
    elif not variant.variables:
        raise document.make_error(
            (), "a spec requires `variables` and an objective, a `reference` file, or an `optimum`"
        )
    elif not variant.objective:
        raise document.make_error(("maximize",), "a spec requires exactly one objective: `minimize` or `maximize`")
    elif all(variable.entry.auxiliary for variable in variant.variables.values()):
        cause = "every variable is `auxiliary`; at least one must be a decision variable"
        raise document.make_error((*variant.key_path, "variables"), cause)
