"""What a written file holds, as JSON data."""

import json

import pyarrow as pa

import recordmill as rm


def contents(path):
    data = rm.open(path)
    rows = json.loads(json.dumps(pa.table(data).to_pylist(), default=repr))
    types = {field.name: str(field.type) for field in data.schema}
    return {"format": data.metadata["format"], "types": types, "rows": rows}
