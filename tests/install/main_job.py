"""What every installation must do, run from an empty folder: write, shuffle, resume."""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import recordmill as rm

assert Path(rm.__file__).is_relative_to(sys.argv[1]), rm.__file__

with rm.Writer("ids.tfrecord.gz") as writer:
    writer.write_batch({"id": np.arange(1000)})
pq.write_table(pa.table({"id": np.arange(1000)}), "ids.parquet", row_group_size=100)

for name in ["ids.tfrecord.gz", "ids.parquet"]:
    data = rm.open(name)
    loader = data.batches(64, shuffle=True, seed=7)
    first = next(iter(loader))["id"]
    resumed = data.batches(64, shuffle=True, seed=7)
    resumed.load_state_dict(loader.state_dict())
    ids = np.concatenate([first, *(batch["id"] for batch in resumed)]).tolist()
    assert ids != list(range(1000))
    assert sorted(ids) == list(range(1000))

# Arrow data passes both ways between our copy of Arrow and pyarrow's.
table = pa.table({"text": ["a", None], "list": [[1.5], []]})
with rm.Writer("table.parquet") as writer:
    writer.write_batch(table)
    writer.write({"text": "c", "list": [2.5, 3.5]})
(batch,) = rm.open("table.parquet").batches(3, output="arrow")
assert batch.to_pydict() == {"text": ["a", None, "c"], "list": [[1.5], [], [2.5, 3.5]]}

# Our copy of Arrow reports this with a C++ exception, which the extension has to catch.
Path("bad.parquet").write_bytes(b"PAR1" + b"\xff" * 100 + (100).to_bytes(4, "little") + b"PAR1")
try:
    rm.open("bad.parquet")
except rm.Error as error:
    assert error.kind == "corrupt", error
else:
    raise AssertionError("a damaged footer was read")

# The process has to exit cleanly while a loader's threads are at work.
unfinished = iter(data.batches(1, shuffle=True))
next(unfinished)
print("done")
