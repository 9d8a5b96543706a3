"""From a loader's batch to the keyword arguments of a model."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from recordmill._columns import Ragged
from recordmill._errors import ArgumentError

IGNORED = -100  # The label that Transformers leaves out of the loss.
# What padding must hold for the model to pass over it, whatever number `padded=` was given.
_FILLS = {"labels": IGNORED, "attention_mask": 0, "token_type_ids": 0, "position_ids": 0}
_PADDED = (*_FILLS, "input_ids")


def _tensor(column: Any) -> Any:
    """Numbers in the types that models compute with. Bytes of pixels, and other columns, stay."""
    if np.ma.isMaskedArray(column):
        raise ArgumentError("a column lacks values in some records; give the loader `fill`")
    if isinstance(column, np.ndarray) and column.dtype.kind in "biuf":
        column = torch.from_numpy(column)
    if not torch.is_tensor(column) or column.dtype in (torch.bool, torch.uint8):
        return column
    if column.is_floating_point():
        return column.float() if column.dtype == torch.float64 else column
    return column.long()


def _padded(column: Ragged, fill: int) -> tuple[Any, Any]:
    """A tensor of the rows, and a mask of the places in them that are no padding."""
    values = _tensor(column.padded(0))
    mask = torch.arange(values.shape[1]) < torch.as_tensor(column.lengths)[:, None]
    if fill:
        values = values.long() if values.dtype in (torch.bool, torch.uint8) else values
        values[~mask] = fill
    return values, mask


def separate_documents(inputs: dict[str, Any], segments: Any, flash: bool) -> None:
    """Changes the inputs of packed rows so that no document attends to or predicts another."""
    starts = torch.ones_like(segments, dtype=torch.bool)
    starts[:, 1:] = segments[:, 1:] != segments[:, :-1]
    places = torch.arange(segments.shape[1]).expand_as(segments)
    # Transformers finds the documents where positions restart, but only with no mask and no cache.
    inputs["position_ids"] = places - (places * starts).cummax(dim=1).values
    inputs.pop("attention_mask", None)
    inputs["use_cache"] = False
    if "labels" in inputs:
        inputs["labels"] = inputs["labels"].masked_fill(starts | (segments == 0), IGNORED)
    if flash:
        bounds = torch.cat([starts.flatten().nonzero()[:, 0], torch.tensor([starts.numel()])])
        inputs["cu_seq_lens_q"] = inputs["cu_seq_lens_k"] = bounds.int()
        inputs["max_length_q"] = inputs["max_length_k"] = int(bounds.diff().max())


@dataclasses.dataclass(frozen=True)
class ModelInputs:
    """Turns batches into inputs for one model. A row that `_valid` rules out is left out."""

    accepted: frozenset[str]  # The model's arguments, and the names of its labels.
    keep_other_columns: bool
    collator: Callable[[list[dict[str, Any]]], Any] | None  # The user's own.
    predicts_next_token: bool
    pad_token: int
    flash: bool
    check_packing: Callable[[], None]

    def __call__(self, batch: Any) -> tuple[dict[str, Any], int]:
        """The inputs and the number of their rows. With no rows there are no inputs."""
        if not isinstance(batch, Mapping):
            raise ArgumentError(
                f"a trainer needs each batch as a dict of columns, not {type(batch).__name__}"
            )
        columns = dict(batch)
        valid = columns.pop("_valid", None)
        size = len(next(iter(columns.values())))
        rows = list(range(size)) if valid is None else np.flatnonzero(valid).tolist()
        if not rows:
            return {}, 0
        if self.collator is not None:
            return dict(self.collator(self._records(columns, rows))), len(rows)
        inputs = self._inputs(columns)
        if len(rows) < size:
            inputs = {name: _chosen(value, rows) for name, value in inputs.items()}
        if (segments := inputs.pop("segment_ids", None)) is not None:
            self.check_packing()
            separate_documents(inputs, segments, self.flash)
        return inputs, len(rows)

    def _wanted(self, columns: dict[str, Any]) -> list[str]:
        masks = [f"{name}_mask" for name in _PADDED]
        names = [
            name
            for name in columns
            if name in self.accepted or (self.keep_other_columns and name not in masks)
        ]
        if not set(names) - {"label", "labels"}:
            raise ArgumentError(
                f"the model takes none of the columns {', '.join(columns)} as its input. Make "
                "columns that it takes, such as input_ids, in the loader's `transform`"
            )
        return names

    def _records(self, columns: dict[str, Any], rows: list[int]) -> list[dict[str, Any]]:
        """The rows as a data set of Transformers gives them to a collator: lists, unpadded."""
        if "segment_ids" in columns:
            raise ArgumentError(
                "a data_collator would let the documents of a packed row attend to each other; "
                "leave it out"
            )

        def value(name: str, row: int) -> Any:
            item = columns[name][row]
            if name in _PADDED and f"{name}_mask" in columns:
                item = item[columns[f"{name}_mask"][row]]
            if getattr(item, "ndim", 0) > 1:
                return _tensor(item)
            return item.tolist() if hasattr(item, "tolist") else item

        names = self._wanted(columns)
        return [{name: value(name, row) for name in names} for row in rows]

    def _inputs(self, columns: dict[str, Any]) -> dict[str, Any]:
        if "label" in columns and "labels" not in columns:
            columns["labels"] = columns.pop("label")
        inputs, masks = {}, {}
        for name in [*self._wanted(columns), *columns.keys() & {"segment_ids"}]:
            column, fill = (
                columns[name],
                self.pad_token if name == "input_ids" else _FILLS.get(name),
            )
            if isinstance(column, Ragged):
                value, masks[name] = _padded(column, fill or 0)
            else:
                value = _tensor(column)
            if name in _PADDED and value.dtype == torch.uint8:
                value = value.long()
            if name in _PADDED and f"{name}_mask" in columns:
                masks[name] = _tensor(columns[f"{name}_mask"])
                value = value.masked_fill(~masks[name], fill)
            inputs[name] = value
        if "input_ids" in inputs:
            self._add_what_tokens_imply(inputs, masks.get("input_ids"), columns)
        return inputs

    def _add_what_tokens_imply(
        self, inputs: dict[str, Any], mask: Any, columns: dict[str, Any]
    ) -> None:
        tokens = inputs["input_ids"]
        mask = inputs.get(
            "attention_mask", torch.ones_like(tokens) if mask is None else mask.long()
        )
        if "attention_mask" in self.accepted:
            inputs["attention_mask"] = mask
        if self.predicts_next_token and "labels" not in inputs:
            for name in columns.keys() & {"completion_mask", "assistant_masks"}:
                raise ArgumentError(
                    f"the batch has {name} but no labels, so the model would learn the prompts "
                    f"too. Make `labels` in the loader's `transform`, with {IGNORED} for a prompt"
                )
            inputs["labels"] = tokens.masked_fill(mask == 0, IGNORED)


def _chosen(value: Any, rows: list[int]) -> Any:
    return value[rows] if torch.is_tensor(value) else [value[row] for row in rows]
