"""The options that `open` and `stream` share."""

import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict

import numpy as np

from recordmill import _core
from recordmill._arguments import (
    Path,
    byte_size,
    choice,
    flag,
    names,
    optional_number,
    paths,
    refuse_unknown,
    text,
)
from recordmill._errors import ArgumentError, ArgumentTypeError
from recordmill._feature import Feature

# The core has clients of its own for these. All other URLs go through fsspec.
_BUCKET_SCHEMES = {b"s3", b"gs"}
_BUCKET_OPTIONS = ("endpoint_url", "region", "anonymous")


class OpenOptions(TypedDict, total=False):
    columns: Iterable[str] | None
    features: Mapping[str, Any] | None
    split: str | None
    format: str | None
    payload: str | None
    options: Mapping[str, object] | None
    on_error: Literal["raise", "skip"]
    max_errors: int | None
    missing_shards: Literal["raise", "skip"]
    index: Path | bool | None
    storage_options: Mapping[str, Any] | None
    cache: Path | None
    cache_size: int | str | None
    mmap: bool
    progress: bool | None


class ProgressBar:
    """Draws on stderr. Unless `forced`, it stays away from short work."""

    def __init__(self, forced: bool) -> None:
        self._delay = 0 if forced else 0.2
        self._bar: Any = None

    def __call__(self, task: str, done: int, total: int) -> None:
        if self._bar is None:
            from tqdm import tqdm

            self._bar = tqdm(desc=task, total=total, unit="B", unit_scale=True, delay=self._delay)
        self._bar.update(done - self._bar.n)
        if done == total:
            self._bar.close()
            self._bar = None


def progress_bar(progress: bool | None) -> ProgressBar | None:
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    return ProgressBar(bool(progress)) if progress or (progress is None and on_terminal) else None


def format_options(options: Mapping[str, object] | None) -> dict[str, str]:
    def as_text(value: object) -> str:
        if isinstance(value, type) and issubclass(value, np.generic):
            return np.dtype(value).name
        return str(value).lower() if isinstance(value, bool) else str(value)

    return {key: as_text(value) for key, value in (options or {}).items() if value is not None}


def storage(
    options: Mapping[str, Any] | None,
    places: Iterable[bytes],
    cache: Path | None = None,
    cache_size: int | str | None = None,
) -> _core.StorageOptions:
    """`places` are the paths that the call will use. Their schemes decide who gets the options."""
    if not isinstance(options, Mapping | None):
        raise ArgumentTypeError(f"storage_options is a dict, not a {type(options).__name__}")
    if not isinstance(cache, str | bytes | os.PathLike | None):
        raise ArgumentTypeError(f"cache is the path of a folder, not {cache!r}")
    schemes = {place.partition(b"://")[0] for place in places if b"://" in place}
    given = dict(options or {})
    for_buckets = {key: value for key, value in given.items() if value is not None}
    url_client = None
    if schemes - _BUCKET_SCHEMES:
        from recordmill._urls import Client

        taken = [key for key in _BUCKET_OPTIONS if schemes & _BUCKET_SCHEMES]
        for_buckets = {key: value for key, value in for_buckets.items() if key in taken}
        url_client = Client({key: value for key, value in given.items() if key not in taken})
    for key in for_buckets:
        choice("a key of storage_options", key, _BUCKET_OPTIONS)
    return _core.StorageOptions(
        **for_buckets,
        cache=b"" if cache is None else paths(cache)[0],
        cache_size=byte_size("cache_size", cache_size),
        url_client=url_client,
    )


def open_options(given: OpenOptions, sources: Iterable[bytes] = ()) -> _core.OpenOptions:
    refuse_unknown(given, OpenOptions)
    features = given.get("features") or {}
    if not isinstance(features, Mapping):
        raise ArgumentError("features is a dict from column name to rm.Feature")
    columns, index = given.get("columns"), given.get("index")
    index_folder = b"" if index is None or isinstance(index, bool) else paths(index)[0]
    return _core.OpenOptions(
        columns=None if columns is None else names(columns),
        features=[
            (name, (feature if isinstance(feature, Feature) else Feature(feature))._to_core())
            for name, feature in features.items()
        ],
        split=text("split", given.get("split")),
        format=text("format", given.get("format")),
        payload=text("payload", given.get("payload")),
        options=format_options(given.get("options")),
        skip=bool(choice("on_error", given.get("on_error", "raise"), ("raise", "skip"))),
        max_errors=optional_number("max_errors", given.get("max_errors")),
        skip_missing=bool(
            choice("missing_shards", given.get("missing_shards", "raise"), ("raise", "skip"))
        ),
        index=index_folder,
        cache_index=index is not False,
        storage=storage(
            given.get("storage_options"),
            [*sources, index_folder],
            given.get("cache"),
            given.get("cache_size"),
        ),
        mmap=flag("mmap", given.get("mmap")),
        progress=progress_bar(given.get("progress")),
    )
