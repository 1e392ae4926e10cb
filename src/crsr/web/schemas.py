"""The JSON that the API returns. The OpenAPI document is made from these."""

from collections.abc import Iterable
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, create_model

from crsr.columns import Column

Model = TypeVar("Model", bound=BaseModel)


class Problem(BaseModel):
    detail: str = Field(description="What is wrong, in a sentence.")
    needs_bands: bool = Field(False, description="Whether choosing `bands` would help.")


class StatedLimits(BaseModel):
    upload_bytes: int = Field(description="The largest request body.")
    queue: int = Field(description="The most API requests that are in hand at once.")
    query_characters: int
    hits: int
    image_endings: list[str] = Field(description="The files of a folder that count as images.")


class Health(BaseModel):
    status: str = "ok"
    version: str
    model: str
    fingerprint: str = Field(description="A hash of the model's content.")
    layer: bool = Field(description="Whether a layer is being served.")
    limits: StatedLimits


class Explanation(BaseModel):
    retrieved: list[str] = Field(description="What similar training sentences name.")
    kept: list[str] = Field(description="Those that were judged to be there.")
    dropped: list[str] = Field(description="Those that the model was not sure enough of.")
    added: list[str] = Field(description="What it found that retrieval missed.")
    words: list[str] = Field(description="The caption, word by word.")
    attention: list[list[float]] = Field(description="A row a word, a column a retrieved word.")


class Caption(BaseModel):
    """It also has whatever else the model's heads give."""

    model_config = ConfigDict(extra="allow")

    image: str = Field(description="The upload's file name.")
    caption: str
    confidence: float = Field(description="The estimated chance that the caption is right.")
    concepts: list[str]
    in_domain: bool = Field(description="False for an image unlike any the model can describe.")
    reason: str | None = Field(description="Why it is out of domain.")
    label: str | None = Field(description="The tag of its main thing.")
    tags: dict[str, float] = Field(description="The probability of each tag that has 0.05 or more.")
    explanation: Explanation | None = None
    card: str | None = Field(None, description="The result as HTML, which `/card.css` styles.")
    csv: str | None = Field(None, description="What `crsr caption --format csv` prints for it.")


class LayerFacts(BaseModel):
    name: str
    tiles: int
    out_of_domain: int = Field(description="How many tiles are out of domain.")
    crs: str | None = Field(description="The name of the layer's CRS, if it has one.")
    concepts: list[str] = Field(description="The commonest concepts, commonest first.")
    formats: list[str] = Field(description="The formats in which matches can be downloaded.")
    scenes: int
    scenes_not_shown: int = Field(description="Scenes found so far whose imagery is not shown.")
    problems: list[str] = Field(description="Why, for the first of them.")


class Hit(BaseModel):
    """A tile has every column of its layer. They are null where a user has emptied them."""

    model_config = ConfigDict(extra="allow")

    row: int = Field(description="The tile's place in the layer, from 0.")
    outline: list[list[tuple[float, float]]] = Field(description="Its rings on the page's map.")
    score: float = Field(description="The cosine of query and tile: a rank, not a probability.")
    bounds: tuple[float, float, float, float] | None = Field(
        description="West, south, east and north, in the layer's CRS."
    )


def with_columns(base: type[Model], columns: Iterable[Column]) -> type[Model]:
    """`base` with a field for each of a layer's columns, so that the OpenAPI document has them."""
    kinds = {"number": "number", "integer": "integer", "boolean": "boolean"}
    fields: dict[str, Any] = {}
    for number, column in enumerate(columns):
        kind = "array" if column.name == "concepts" else kinds.get(column.kind, "string")
        described = Field(
            # A user's column may have any name, and a field may not.
            alias=column.name,
            description=column.description,
            json_schema_extra={"type": [kind, "null"]},
        )
        if column.name not in base.model_fields:
            fields[f"column_{number}"] = (Any, described)
    return create_model(base.__name__, __base__=base, __doc__=base.__doc__, **fields)
