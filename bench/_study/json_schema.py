"""The JSON Schema of a study file, for editors: `Study`, with the short forms that it takes."""

from __future__ import annotations

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from bench._methods import registry
from bench._sources.catalog import load_catalog
from bench._study.spec import Study


class _SchemaWithShortForms(GenerateJsonSchema):
    """Generates a schema that also allows the short forms which validators expand."""

    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        exact = super().function_before_schema(schema)
        name = getattr(schema["function"]["function"], "__name__", "")
        if name == "_known_keys_with_values" or "properties" in exact:
            return exact
        short = [{"type": ["string", "number", "boolean"]}]
        return {"anyOf": [exact, *short, *([exact["items"]] if "items" in exact else [])]}

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        """Allow null for every key, and a text or list for a block that has a short form."""
        block = super().model_schema(schema)
        # A key whose entries are all commented out means its default.
        block["properties"] = {
            key: {"description": value.pop("description"), "anyOf": [value, {"type": "null"}]}
            for key, value in block["properties"].items()
        }
        validators = schema["cls"].__pydantic_decorators__.model_validators.values()
        if sum(validator.info.mode == "before" for validator in validators) <= 1:
            return block
        block.pop("required", None)
        return {"anyOf": [block, {"type": ["string", "array"]}]}

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        # An editor would insert a block's default whole, with keys that exclude each other.
        described = super().default_schema(schema)
        return {
            key: value for key, value in described.items() if key != "default" or not isinstance(value, dict)
        }

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": ["string", "number"]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def study_schema() -> dict[str, Any]:
    """Return the JSON Schema of a study file, with the built-in names for completion."""
    schema = Study.model_json_schema(schema_generator=_SchemaWithShortForms)
    blocks = schema["$defs"]
    # Offered for completion. Any other text passes too, such as a class's name.
    for block, names in (("DatasetSpec", load_catalog()), ("LearnerSpec", registry.LEARNERS)):
        blocks[block]["anyOf"].insert(0, {"enum": sorted(names)})
    learner = next(form for form in blocks["LearnerSpec"]["anyOf"] if "properties" in form)["properties"]
    learner["use"]["anyOf"].insert(0, {"enum": sorted(registry.LEARNERS)})
    learner["tune"]["anyOf"].append({"type": "boolean"})
    header = {"$schema": GenerateJsonSchema.schema_dialect, "title": "A benchgrid study"}
    return header | schema | header | {"required": []}
