"""The arguments of `Dataset.pack`, and the bounds of the documents in its batches."""

import numbers
import sys
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from recordmill._errors import ArgumentError, ArgumentTypeError

ByColumn: TypeAlias = float | Mapping[str, float]


def by_column(name: str, value: ByColumn, columns: list[str]) -> dict[str, float]:
    """A single number goes for every column."""
    given = value if isinstance(value, Mapping) else dict.fromkeys(columns, value)
    for column, number in given.items():
        if not isinstance(column, str) or not isinstance(number, numbers.Real | np.bool_):
            raise ArgumentTypeError(
                f"{name} is a number, or a dict of them by column, not {value!r}"
            )
        if isinstance(number, numbers.Integral) and float(number) != int(number):
            raise ArgumentError(f"{name} must be from -2**53 to 2**53, not {number}")
    return {column: float(number) for column, number in given.items()}


def cu_seqlens(segment_ids: Any) -> Any:
    """Where each segment of a packed batch starts once its rows are joined, and then the end.

    That is what attention kernels for sequences of varying length take. Padding counts as a
    segment. The result is int32: a tensor on the same device for a tensor, else a NumPy array.
    """
    torch = sys.modules.get("torch")
    if torch is not None and torch.is_tensor(segment_ids):
        return torch.from_numpy(cu_seqlens(segment_ids.cpu().numpy())).to(segment_ids.device)
    segments = np.asarray(segment_ids)
    if segments.ndim not in (1, 2) or segments.dtype.kind not in "iu":
        raise ArgumentTypeError(
            "cu_seqlens takes the `segment_ids` of a packed batch or row, not "
            f"{segments.dtype} of shape {segments.shape}"
        )
    if segments.size >= 2**31:
        raise ArgumentError(f"a batch of {segments.size} tokens is too large for int32 bounds")
    starts = np.ones(segments.shape, bool)
    starts[..., 1:] = segments[..., 1:] != segments[..., :-1]
    return np.append(np.flatnonzero(starts), segments.size).astype(np.int32)
