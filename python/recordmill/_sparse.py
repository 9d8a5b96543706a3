"""Batch columns of sparse samples."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordmill._arguments import row_number
from recordmill._columns import moved, placed
from recordmill._errors import Error


class Sparse:
    """Rows of samples, each a vector of `dim` given by its entries.

    Sample s has the entries sample_offsets[s]:sample_offsets[s + 1] of `indices` and `values`.
    Row i has the samples offsets[i]:offsets[i + 1].
    """

    __slots__ = ("dim", "indices", "offsets", "sample_offsets", "values")

    def __init__(
        self, indices: Any, values: Any, sample_offsets: Any, offsets: Any, dim: int
    ) -> None:
        self.indices = indices
        self.values = values
        self.sample_offsets = sample_offsets
        self.offsets = offsets
        self.dim = dim

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> "Sparse":
        """One row, as a Sparse of its own."""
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
        """With its tensors on that device, or its values of that type."""
        parts = (self.indices, self.sample_offsets, self.offsets)
        indices, samples, rows = (placed(part, device, non_blocking) for part in parts)
        return Sparse(indices, moved(self.values, device, non_blocking), samples, rows, self.dim)

    def _coordinates(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        counts = np.diff(np.asarray(self.sample_offsets))
        return np.repeat(np.arange(len(counts)), counts), np.asarray(self.indices)

    def _shape(self) -> tuple[int, int]:
        return len(self.sample_offsets) - 1, self.dim

    def dense(self) -> NDArray[Any]:
        """An array of (samples, dim), over all rows. Repeated indices add up."""
        values = np.asarray(self.values)
        try:
            out = np.zeros(self._shape(), values.dtype)
        except (MemoryError, ValueError):
            raise Error(
                f"a dense array of {self._shape()} does not fit in memory", "limit"
            ) from None
        np.add.at(out, self._coordinates(), values)
        return out

    def to_scipy(self) -> Any:
        """The matrix of `dense()` as a scipy.sparse.csr_array with its own memory."""
        import scipy.sparse

        parts = tuple(map(np.asarray, (self.values, self.indices, self.sample_offsets)))
        matrix = scipy.sparse.csr_array(parts, self._shape(), copy=True)
        matrix.sum_duplicates()
        return matrix

    def to_torch(self) -> Any:
        """The matrix of `dense()` as a coalesced sparse COO tensor."""
        import torch

        indices, values = (
            torch.from_numpy(np.stack(self._coordinates())),
            torch.as_tensor(self.values),
        )
        return torch.sparse_coo_tensor(
            indices, values, self._shape(), check_invariants=True
        ).coalesce()

    def __repr__(self) -> str:
        return f"<Sparse: {len(self)} rows, {len(self.sample_offsets) - 1} samples of {self.dim}>"
