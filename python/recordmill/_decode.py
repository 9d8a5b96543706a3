"""Batches from records that are already in memory."""

from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from recordmill import _core
from recordmill._batches import Fill, Output, Presenter
from recordmill._errors import ArgumentTypeError
from recordmill._options import open_options


def decode(
    records: Iterable[bytes],
    payload: str | None = None,
    features: Mapping[str, Any] | None = None,
    *,
    columns: Iterable[str] | None = None,
    format: str | None = None,
    options: Mapping[str, object] | None = None,
    output: Output = "numpy",
    fill: Fill = None,
) -> Any:
    """Decodes a list of serialised records, such as those from a queue, into one batch.

    The records are `tf.train.Example`s, unless `payload` or `format` says otherwise. The other
    arguments are as in `open` and `Dataset.batches`. Columns that `features` does not declare
    are typed by these records alone.
    """
    present = Presenter(output, fill)
    if isinstance(records, bytes | bytearray | memoryview | str) or not isinstance(
        records, Iterable
    ):
        raise ArgumentTypeError("decode takes a list of records; for one, write decode([record])")
    listed: list[Any] = list(records)
    for number, record in enumerate(listed):
        if not isinstance(record, bytes | bytearray | memoryview):
            raise ArgumentTypeError(f"record {number} is a {type(record).__name__}, not bytes")
    settings = open_options(
        {
            "payload": payload,
            "features": features,
            "columns": columns,
            "format": format,
            "options": options,
        }
    )
    batch = _core.decode(list(map(bytes, listed)), settings)
    if isinstance(fill, Mapping) and listed:
        present.check_names(pa.record_batch(batch).schema)
    return present(batch)
