"""What `length` measures, for each type of column."""

import pyarrow as pa
import pytest

import recordmill as rm
from helpers import ids
from parquet_files import write

LENGTHS = [1 + n * 37 % 100 for n in range(300)]
MEASURED = {
    **{name: pa.array(LENGTHS, name) for name in ("int8", "uint16", "int32", "int64", "uint64")},
    "float16": pa.array(LENGTHS).cast(pa.float32()).cast(pa.float16()),
    "seconds": [length - 0.5 for length in LENGTHS],
    "text": ["x" * length for length in LENGTHS],
    "map": pa.array([[(n, n) for n in range(k)] for k in LENGTHS], pa.map_(pa.int8(), pa.int8())),
}


def table(folder, column):
    return rm.open(write(folder, {"id": range(len(column)), "size": column}))


@pytest.mark.parametrize("name", MEASURED)
def test_batches_are_those_of_lists_of_the_same_lengths(name, tmp_path):
    path = write(
        tmp_path, {"id": range(300), "size": MEASURED[name], "list": [[0] * n for n in LENGTHS]}
    )
    by_size, by_list = (
        [
            ids([batch])
            for batch in rm.open(path).batches(max_tokens=512, length=length, shuffle=True)
        ]
        for length in ("size", "list")
    )
    assert by_size == by_list
    assert max(len(batch) * max(LENGTHS[n] for n in batch) for batch in by_size) <= 512


def test_bytes_of_a_fixed_size_have_that_length(tmp_path):
    data = table(tmp_path, pa.array([b"12345"] * 9, pa.binary(5)))
    assert [len(batch["id"]) for batch in data.batches(max_tokens=20, length="size")] == [4, 4, 1]


@pytest.mark.parametrize(
    "column", [[{"a": [1]}], [True], pa.array([1], pa.date32()), pa.nulls(1)], ids=str
)
def test_a_column_with_no_length_is_refused(column, tmp_path):
    with pytest.raises(ValueError, match=r"column 'size' holds .* no length"):
        table(tmp_path, column).batches(max_tokens=512, length="size")


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (513, "length 513 here, over max_tokens=512"),
        (-1, "is -1 here, which is no length"),
        (None, "has no value here"),
        (float("nan"), "has no value here"),
        (float("inf"), "over max_tokens"),
    ],
)
def test_a_number_that_is_no_length_names_its_record(value, cause, tmp_path):
    with pytest.raises(rm.Error, match=cause) as caught:
        table(tmp_path, [5, 0, value]).batches(max_tokens=512, length="size")
    assert caught.value.record == 2
