"""JSON and JSON Lines as records, in the shapes that caption files have."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from crsr.datasets.dataset import split_named
from crsr.datasets.fields import IMAGE_NAME, Wanted
from crsr.datasets.table import Record, as_text

_NOT_SPACE = re.compile(r"\S")


def read_json(text: str, wanted: Wanted) -> tuple[list[Record], list[str]]:
    """The records, or else the strings of a bare list. Raises `ValueError`."""
    try:
        values = list(_values(text))
    except json.JSONDecodeError as error:
        cause = f"line {error.lineno}, column {error.colno}: broken or cut-off JSON ({error.msg})"
        raise ValueError(cause) from error
    match values:
        case [(_, list(items))] if items and all(isinstance(item, str) for item in items):
            return [], items
    return [record for place, value in values for record in _records(value, place, wanted)], []


def _values(text: str) -> Iterator[tuple[str, Any]]:
    """JSON Lines is a run of JSON values, and plain JSON a run of one."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats, strict=False)
    line, previous, end = 1, 0, 0
    while start := _NOT_SPACE.search(text, end):
        line += text.count("\n", previous, start.start())
        previous = start.start()
        value, end = decoder.raw_decode(text, previous)
        yield f"line {line}", value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} occurs twice in one JSON object")
    return record


def _records(value: Any, place: str, wanted: Wanted) -> Iterator[Record]:
    if isinstance(value, list):
        yield from _numbered(value, "record")
    elif not isinstance(value, dict):
        raise ValueError(f"{place}: expected an object with an image and a caption")
    elif _is_records(value.get("images")) and "annotations" in value:
        yield from _coco_records(value["images"], value["annotations"])
    elif _is_records(value.get("images")):
        yield from _numbered(value["images"], "image")
    elif wanted.is_header(value):
        yield Record(place, value)
    elif groups := {key: group for key, group in value.items() if _is_records(group)}:
        for key, group in groups.items():
            for record in _numbered(group, f"{key!r} record"):
                yield record._replace(split=split_named(key) or "")
    elif all(IMAGE_NAME.fullmatch(key) or key.isdecimal() for key in value):
        for image, captions in value.items():
            yield Record(f"key {image!r}", {"image": image, "caption": captions})
    else:
        yield Record(place, value)


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _numbered(records: Any, kind: str) -> Iterator[Record]:
    if not isinstance(records, list):
        raise ValueError(f"expected a list of {kind}s")
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise ValueError(f"{kind} {number}: expected an object with an image and a caption")
        yield Record(f"{kind} {number}", record)


def _coco_records(images: list[Any], annotations: Any) -> Iterator[Record]:
    captions: dict[str, list[Any]] = {}
    for place, image, *_ in _numbered(images, "image"):
        if as_text(image.get("id")) in captions:
            raise ValueError(f"{place}: its id is missing, or is another image's too")
        captions[as_text(image.get("id"))] = []
    for place, annotation, *_ in _numbered(annotations, "annotation"):
        image_id = as_text(annotation.get("image_id"))
        if image_id not in captions:
            raise ValueError(f"{place}: no image has the id {image_id!r}")
        if "caption" not in annotation:
            raise ValueError(f"{place}: no 'caption'; is this a file of boxes or masks?")
        captions[image_id].append(annotation["caption"])
    for (place, image, *_), (image_id, own) in zip(
        _numbered(images, "image"), captions.items(), strict=True
    ):
        yield Record(place, {"image_id": image_id} | image | {"caption": own})
