"""Which rows a filter keeps."""

import pickle
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from recordmill import _core
from recordmill._batches import Presenter
from recordmill._errors import ArgumentError, ArgumentTypeError
from recordmill._tensors import as_array

# Enough to find a dozen columns among a thousand. Past that, a filter reads some that it need not.
_MAX_TRIALS = 256


def _names_all_its_columns(expression: Any) -> bool:
    """Returns false if the expression may refer to a column by position, as `pc.field(0)` does."""
    try:
        pickle.dumps(expression)  # Arrow serialises references by name, and no others.
    except pa.ArrowException:
        return False
    return True


def _needed_columns(columns: list[str], suffice: Callable[[list[str]], bool]) -> list[str]:
    """Finds the columns of an expression, which pyarrow does not list, by trying it without them.

    A group of columns that cannot be left out as a whole is tried again in halves.
    """
    needed = columns
    groups = deque([columns])
    for _ in range(_MAX_TRIALS):
        if not groups:
            break
        group = groups.popleft()
        left_out = set(group)
        others = [name for name in needed if name not in left_out]
        if others and suffice(others):
            needed = others
        elif len(group) > 1:
            middle = len(group) // 2
            groups.extend([group[:middle], group[middle:]])
    return needed


def rows_by_expression(data: _core.Dataset, expression: Any) -> NDArray[np.int64]:
    import pyarrow.dataset

    if not isinstance(expression, pyarrow.dataset.Expression):
        raise ArgumentTypeError(
            "filter takes a pyarrow expression, like pc.field('x') > 0, or a function of a batch, "
            f"not {expression!r}"
        )
    schema = pa.schema(data.schema())
    no_rows = schema.empty_table()

    def evaluate(rows: pa.Table | pa.RecordBatch) -> pa.Array:
        table = pyarrow.dataset.dataset(rows).to_table({"keep": expression}, use_threads=False)
        return table.column(0).combine_chunks()

    def fault(columns: list[str]) -> str | None:
        try:
            kind = evaluate(no_rows.select(columns)).type
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            return str(error).splitlines()[0]
        return None if kind == pa.bool_() else f"it gives {kind}, not booleans"

    if problem := fault(schema.names):
        raise ArgumentError(
            f"cannot filter by {expression}: {problem}; the columns are: {', '.join(schema.names)}"
        )
    needed = schema.names
    if _names_all_its_columns(expression):
        needed = _needed_columns(needed, lambda columns: fault(columns) is None)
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
