"""The JSON Schema of a spec, for editors."""

import json

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from pytest_optfidelity.config.terms import Listed
from pytest_optfidelity.spec.schema import SpecFile


class _Generator(GenerateJsonSchema):
    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        """Extend the list `schema` to also accept a single item."""
        list_schema = super().function_before_schema(schema)
        return (
            {"anyOf": [list_schema["items"], list_schema]}
            if schema["function"]["function"] is Listed.func
            else list_schema
        )

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def generate_spec_schema() -> str:
    schema = SpecFile.model_json_schema(schema_generator=_Generator)
    header = {
        "$schema": _Generator.schema_dialect,
        "title": "optfidelity spec",
        "description": "A problem and its data",
    }
    return json.dumps(header | schema | header, indent=2)
