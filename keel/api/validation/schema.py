"""A model as a structural schema: the subset of OpenAPI that the API server accepts."""

import functools
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

Schema = dict[str, Any]

ATOMIC: Schema = {"x-kubernetes-map-type": "atomic"}
_NOT_STRUCTURAL = ("$defs", "$ref", "title", "propertyNames")


class _Generator(GenerateJsonSchema):
    def nullable_schema(self, schema: core_schema.NullableSchema) -> Schema:
        # The API server drops a null in a field that is not nullable, which makes it unset.
        # A choice gains no "", though the models read that as unset: once objects stored one, it could never go again.
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> Schema:
        # The API server would write a default into every object. A field asks for that in json_schema_extra.
        return self.generate_inner(schema["schema"])


@functools.cache
def of(model: type[BaseModel]) -> Schema:
    """Return the model's schema, which callers share and must not change."""
    generated = model.model_json_schema(schema_generator=_Generator)
    return _structural(generated, generated.get("$defs", {}))


def _structural(node: Schema, definitions: dict[str, Schema]) -> Schema:
    if "$ref" in node:
        node = definitions[node["$ref"].rpartition("/")[2]] | node
    result = {key: value for key, value in node.items() if key not in _NOT_STRUCTURAL}
    if "const" in result:
        result["enum"] = [result.pop("const")]
    if "properties" in result:
        result["properties"] = {name: _structural(each, definitions) for name, each in result["properties"].items()}
        result.pop("additionalProperties", None)
    if result.get("additionalProperties") is True:
        result["x-kubernetes-preserve-unknown-fields"] = result.pop("additionalProperties")
    for key in ("items", "additionalProperties"):
        if key in result:
            result[key] = _structural(result[key], definitions)
    return result
