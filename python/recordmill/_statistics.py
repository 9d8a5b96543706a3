"""The figures of `Dataset.statistics`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from recordmill import _core
from recordmill._arguments import shares

QUANTILES = (0.01, 0.25, 0.5, 0.75, 0.99)


def statistics_of(
    data: _core.Dataset, columns: list[str] | None, quantiles: Iterable[float]
) -> dict[str, dict[str, Any]]:
    fractions = shares("quantiles", quantiles)
    labels = ["mean", "std", "min", "max", *(f"q{100 * fraction:02g}" for fraction in fractions)]
    out = {}
    for name, by_last_axis, count, entries in data.statistics(columns, fractions):
        table = np.array([[*figures, *estimates] for _, *figures, estimates in entries], float)
        arrays = dict(zip(labels, table.reshape(-1, len(labels)).T.copy(), strict=True))
        arrays["not_finite"] = np.array([entry[0] for entry in entries], np.int64)
        out[name] = {"count": count} | {
            label: array if by_last_axis else array.item() for label, array in arrays.items()
        }
    return out
