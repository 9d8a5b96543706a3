"""Columns whose values have no one Arrow type, and so cross as JSON text."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from recordmill._display import Objects

_MARK = {b"recordmill_values": b"json"}


class JsonValues(Objects):
    """Python values that came from JSON text, and are written as that again."""


def is_json_text(field: pa.Field) -> bool:
    return (field.metadata or {}).items() >= _MARK.items()


def parse_one(text: str | None) -> Any:
    return None if text is None else json.loads(text)


def parse_all(texts: list[str | None]) -> JsonValues:
    # One call for all is several times quicker than one for each.
    values = json.loads(f"[{','.join(text or 'null' for text in texts)}]")
    if len(values) != len(texts):
        values = [parse_one(text) for text in texts]  # Raises for the one that is no JSON.
    return np.fromiter(values, object, len(texts)).view(JsonValues)


def _plain(value: Any) -> Any:
    """What json.dumps writes for a value that it does not know."""
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, bytes):
        return value.decode()
    raise TypeError(f"JSON cannot hold a {type(value).__name__}")


_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_plain)


def json_column(name: str, values: Iterable[Any]) -> tuple[pa.Field, pa.Array]:
    """Raises TypeError or ValueError for a value that JSON cannot hold."""
    texts = [None if value is None else _ENCODER.encode(value) for value in values]
    return pa.field(name, pa.large_string(), metadata=_MARK), pa.array(texts, pa.large_string())


def holds_dicts(value: Any) -> bool:
    """Whether it is a dict, or there is one at any depth of its lists."""
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.dtype == object):
        kinds = set(map(type, value))
        return not kinds <= {int, float, str} and any(map(holds_dicts, value))
    return isinstance(value, Mapping)
