"""Which rows a filter keeps."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from recordmill import _core
from recordmill._batches import Presenter
from recordmill._errors import ArgumentError, ArgumentTypeError
from recordmill._tensors import as_array


def rows_by_expression(data: _core.Dataset, expression: Any) -> NDArray[np.int64]:
    import pyarrow.dataset

    if not isinstance(expression, pyarrow.dataset.Expression):
        raise ArgumentTypeError(
            "filter takes a pyarrow expression, like pc.field('x') > 0, or a function of a batch, "
            f"not {expression!r}"
        )
    schema = pa.schema(data.schema())

    def evaluate(rows: pa.Table | pa.RecordBatch) -> pa.Array:
        table = pyarrow.dataset.dataset(rows).to_table({"keep": expression}, use_threads=False)
        return table.column(0).combine_chunks()

    def fault(columns: list[str]) -> str | None:
        try:
            kind = evaluate(schema.empty_table().select(columns)).type
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            return str(error).splitlines()[0]
        return None if kind == pa.bool_() else f"it gives {kind}, not booleans"

    if problem := fault(schema.names):
        raise ArgumentError(
            f"cannot filter by {expression}: {problem}; the columns are: {', '.join(schema.names)}"
        )
    # An expression does not list its columns, but its text holds their names or positions.
    needed = [name for name in schema.names if name in str(expression)]
    if not needed or "FieldPath(" in str(expression) or fault(needed):
        needed = schema.names
    kept = data.rows_where(needed, lambda batch: evaluate(pa.record_batch(batch)))
    return np.frombuffer(kept, np.int64)


def rows_by_function(
    data: _core.Dataset, function: Callable[[dict[str, Any]], Any], columns: list[str]
) -> NDArray[np.int64]:
    present = Presenter()

    def keep(batch: _core.Batch) -> pa.Array:
        if len(batch) == 0:  # All its rows were damaged.
            return pa.array([], pa.bool_())
        try:
            result = function(present(batch))
        except KeyError as error:
            error.add_note(f"The filter's batch has the columns: {columns}")
            raise
        # Where a value is absent, so is the answer, and the row is left out as by an expression.
        mask = as_array(result.filled(False) if np.ma.isMaskedArray(result) else result)
        if mask.dtype != bool or mask.shape != (len(batch),):
            raise ArgumentError(
                f"a filter gives one boolean per row of its batch, here {len(batch)} of them, not "
                f"{mask.dtype} of shape {mask.shape}"
            )
        return pa.array(mask)

    return np.frombuffer(data.rows_where(columns, keep), np.int64)
