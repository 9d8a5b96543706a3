"""Arrow IPC files by pyarrow, and the side files that `datasets` puts around them."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa


def write_arrow(
    path: Path, table: Any, rows: int | None = None, footer: bool = False, **options: Any
) -> Path:
    """`table` may be a dict of columns. A stream, or with `footer` the file format."""
    table = pa.table(table)
    path.parent.mkdir(parents=True, exist_ok=True)
    make = pa.ipc.new_file if footer else pa.ipc.new_stream
    with make(path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=rows)
    return path


def with_features(table: Any, features: dict[str, Any]) -> pa.Table:
    note = json.dumps({"info": {"features": features}})
    return pa.table(table).replace_schema_metadata({"huggingface": note})


def class_label(*names: str) -> dict[str, Any]:
    return {"_type": "ClassLabel", "names": names}


def write_saved(folder: Path, *shards: Any) -> Path:
    """As `Dataset.save_to_disk`."""
    names = [f"data-{i:05}-of-{len(shards):05}.arrow" for i in range(len(shards))]
    for name, shard in zip(names, shards, strict=True):
        write_arrow(folder / name, shard)
    state = {"_data_files": [{"filename": name} for name in names], "_split": None}
    (folder / "state.json").write_text(json.dumps(state, indent=2))
    (folder / "dataset_info.json").write_text("{}")
    return folder


def write_saved_dict(folder: Path, **splits: Any) -> Path:
    """As `DatasetDict.save_to_disk`."""
    for name, table in splits.items():
        write_saved(folder / name, table)
    (folder / "dataset_dict.json").write_text(json.dumps({"splits": list(splits)}))
    return folder
