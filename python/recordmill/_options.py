"""The options that `open` and `stream` share."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict

import numpy as np

from recordmill import _core
from recordmill._arguments import (
    Path,
    choice,
    flag,
    names,
    optional_number,
    paths,
    refuse_unknown,
    text,
)
from recordmill._errors import ArgumentError
from recordmill._feature import Feature


class OpenOptions(TypedDict, total=False):
    columns: Iterable[str] | None
    features: Mapping[str, Any] | None
    split: str | None
    format: str | None
    payload: str | None
    options: Mapping[str, object] | None
    on_error: Literal["raise", "skip"]
    max_errors: int | None
    index: Path | bool | None
    storage_options: Mapping[str, Any] | None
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


def storage(options: Mapping[str, Any] | None) -> _core.StorageOptions:
    given = {key: value for key, value in (options or {}).items() if value is not None}
    for key in given:
        choice("a key of storage_options", key, ("endpoint_url", "region", "anonymous"))
    return _core.StorageOptions(**given)


def open_options(given: OpenOptions) -> _core.OpenOptions:
    refuse_unknown(given, OpenOptions)
    features = given.get("features") or {}
    if not isinstance(features, Mapping):
        raise ArgumentError("features is a dict from column name to rm.Feature")
    columns, index = given.get("columns"), given.get("index")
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
        index=b"" if index is None or isinstance(index, bool) else paths(index)[0],
        cache_index=index is not False,
        storage=storage(given.get("storage_options")),
        mmap=flag("mmap", given.get("mmap")),
        progress=progress_bar(given.get("progress")),
    )
