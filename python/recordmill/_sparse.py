"""Batch columns of sparse samples."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordmill._arguments import row_number
from recordmill._columns import by_fields
from recordmill._errors import Error
from recordmill._tensors import as_array, beside, concatenated, moved, pinned, placed


@by_fields
class Sparse:
    """Rows of samples, each a vector of `dim` given by its entries.

    Sample s has the entries sample_offsets[s]:sample_offsets[s + 1] of `indices` and `values`.
    Row i has the samples offsets[i]:offsets[i + 1].
    """

    __slots__ = ("dim", "indices", "offsets", "sample_offsets", "values")

    indices: Any
    values: Any
    sample_offsets: Any
    offsets: Any
    dim: int

    def __init__(
        self,
        indices: Any,
        values: Any = None,
        sample_offsets: Any = None,
        offsets: Any = None,
        dim: int = 0,
    ) -> None:
        """Takes the parts that the class describes, or else a list of rows, each a Sparse."""
        if values is None:
            indices, values, sample_offsets, offsets, dim = _joined(list(indices))
        self.indices = indices
        self.values = values
        self.sample_offsets = sample_offsets
        self.offsets = offsets
        self.dim = dim

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> "Sparse":
        """Returns one row, as a Sparse of its own."""
        row = row_number(index, len(self))
        rows = self.offsets[row : row + 2]
        samples = self.sample_offsets[rows[0] : rows[1] + 1]
        entries = slice(samples[0], samples[-1])
        return Sparse(
            self.indices[entries],
            self.values[entries],
            samples - samples[0],
            rows - rows[0],
            self.dim,
        )

    def to(self, device: Any, non_blocking: bool = False) -> "Sparse":
        """Returns a copy with its tensors on that device, or its values cast to that dtype."""
        parts = (self.indices, self.sample_offsets, self.offsets)
        indices, samples, rows = (placed(part, device, non_blocking) for part in parts)
        return Sparse(indices, moved(self.values, device, non_blocking), samples, rows, self.dim)

    def pin_memory(self) -> "Sparse":
        """Returns a copy with its tensors in pinned memory. Without a GPU nothing is pinned."""
        indices, values, samples, rows = pinned(
            [self.indices, self.values, self.sample_offsets, self.offsets]
        )
        return Sparse(indices, values, samples, rows, self.dim)

    def _coordinates(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        counts = np.diff(as_array(self.sample_offsets))
        return np.repeat(np.arange(len(counts)), counts), as_array(self.indices)

    def _shape(self) -> tuple[int, int]:
        return len(self.sample_offsets) - 1, self.dim

    def dense(self) -> NDArray[Any]:
        """Returns all samples as an array of (samples, dim). Repeated indices add up."""
        values = as_array(self.values)
        try:
            out = np.zeros(self._shape(), values.dtype)
        except (MemoryError, ValueError):
            raise Error(
                f"a dense array of {self._shape()} does not fit in memory", "limit"
            ) from None
        np.add.at(out, self._coordinates(), values)
        return out

    def to_scipy(self) -> Any:
        """Returns the matrix of `dense()` as a `scipy.sparse.csr_array` with its own memory."""
        import scipy.sparse

        parts = tuple(map(as_array, (self.values, self.indices, self.sample_offsets)))
        matrix = scipy.sparse.csr_array(parts, self._shape(), copy=True)
        matrix.sum_duplicates()
        return matrix

    def to_torch(self) -> Any:
        """Returns the matrix of `dense()` as a coalesced sparse COO tensor."""
        import torch

        values = torch.as_tensor(self.values)
        indices = beside(np.stack(self._coordinates()), values)
        return torch.sparse_coo_tensor(
            indices, values, self._shape(), check_invariants=True
        ).coalesce()

    def __repr__(self) -> str:
        return f"<Sparse: {len(self)} rows, {len(self.sample_offsets) - 1} samples of {self.dim}>"


def _joined(rows: list[Sparse]) -> tuple[Any, Any, Any, Any, int]:
    if not rows:
        return np.zeros(0, np.int64), np.zeros(0, np.float32), *np.zeros((2, 1), np.int64), 0  # type: ignore[return-value]
    values = concatenated([row.values for row in rows])

    def chained(offsets: list[Any]) -> Any:
        lengths = [np.diff(as_array(part)) for part in offsets]
        return beside(np.concatenate([[0], *lengths]).cumsum(), values)

    return (
        concatenated([row.indices for row in rows]),
        values,
        chained([row.sample_offsets for row in rows]),
        chained([row.offsets for row in rows]),
        rows[0].dim,
    )
