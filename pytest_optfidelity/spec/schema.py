"""The schema of a spec file. Editors display the field descriptions."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from pytest_optfidelity.config.terms import Listed, LowerCase, Strict, Terms

MAX_RANDOM_INSTANCE_COUNT = 100
DomainName = Annotated[Literal["continuous", "integer", "binary"], LowerCase]
Optimum = Annotated[float | Literal["infeasible", "unbounded"] | None, LowerCase]
Names = Annotated[list[str], Listed]


class VariableEntry(Strict):
    domain: Annotated[list[DomainName], Listed, Field(min_length=1, description="[integer, continuous] accepts either")]
    about: str = Field("", description="The variable's meaning, which is used to match an answer's variables")
    auxiliary: bool = Field(
        False, description="Whether the variable is specific to this formulation, and so optional in an answer"
    )

    @model_validator(mode="after")
    def _check_domain_list(self) -> Self:
        if len(self.domain) > 1 and sorted(self.domain) != ["continuous", "integer"]:
            raise ValueError(f"a list as `domain` must be [integer, continuous], got {self.domain}")
        return self


class InstanceEntry(Strict):
    data: dict[str, Any] = Field(description="Each set and parameter: in lists, by label, or the name of a table file")
    optimum: Optimum = Field(
        None, description="The expected optimum of the reference, compared to the precision written"
    )


class RandomEntry(Strict):
    count: int = Field(3, ge=1, le=MAX_RANDOM_INSTANCE_COUNT, description="The number of random instances")
    seed: int = 0
    data: dict[str, Any] = Field(
        min_length=1,
        description=(
            "As in an instance, with {between: [LOW, HIGH]} for random values; other entries come from the "
            "first instance"
        ),
    )


class FileEntry(Strict):
    path: str = Field(min_length=1, description="Relative to the spec")
    name: str | None = Field(
        None, description="The relative path under which a script opens the file; `path` by default"
    )
    about: str = Field("", description="A description of the file's content, included in the prompt")
    reference_only: bool = Field(
        False, description="Whether the file is available only to a reference script, and omitted from prompts"
    )


class ModelEntry(Strict):
    variables: dict[str, VariableEntry] = Field({}, description="name[SETS]: its domain and meaning")
    minimize: str | None = Field(None, description="The objective, such as sum(cost[i] * x[i] for i in I)")
    maximize: str | None = Field(None, description="The objective, such as sum(value[i] * x[i] for i in I)")
    constraints: dict[str, Annotated[Names, Field(min_length=1)]] = Field(
        {}, description="Each family's name, and its statement or a list of them"
    )
    reference: str | None = Field(None, description="An LP or MPS file or a Python script, in place of the whole model")
    auxiliary: Names = Field([], description="The variables of a reference script that are optional in an answer")
    redundant: Names = Field(
        [], description="Constraint families and integer variables that are intentionally redundant"
    )


class AlternativeEntry(ModelEntry):
    without: Names = Field([], description="Constraint families of the main reference that this alternative omits")


class SpecFile(ModelEntry, Terms):
    version: Literal[1] = 1
    title: str = Field("", description="The file's name by default")
    difficulty: Annotated[Literal["easy", "medium", "hard"] | None, LowerCase] = None
    tags: Annotated[list[Annotated[str, Field(pattern=r"^[A-Za-z][\w-]*$")]], Listed] = Field(
        [], description="Each becomes a pytest marker"
    )
    description: str = Field(min_length=1, description="The problem statement, as sent to the LLM")
    sets: dict[str, str] = Field({}, description="name, or name[SETS] for a sparse set: a description of the members")
    parameters: dict[str, str] = Field(
        {}, description="name[SETS]: a description of the parameter; a name without brackets is a scalar"
    )
    symmetric: Names = Field([], description="Matrix parameters that are intentionally symmetric, such as distances")
    alternatives: dict[str, AlternativeEntry] = Field(
        {}, description="Other valid models, by name: overrides of the reference, or complete models"
    )
    instances: list[InstanceEntry] = Field([], description="The first is shown to the LLM, and the rest are hidden")
    random: RandomEntry | None = Field(None, description="Further hidden instances, drawn from ranges")
    files: Annotated[list[FileEntry | str], Listed] = Field([], description="Data files that scripts can read")
    optimum: Optimum = Field(
        None, description="The optimum of the first instance; without a reference, only this is checked"
    )
    source: str = Field("", description="The problem's origin: its benchmark, identifier and licence")
    xfail: Annotated[str, Field(min_length=1)] | None = Field(
        None, description="The reason that every answer is expected to fail"
    )
