"""Delta tables whose logs are written here. tests/peers/folders has those of `deltalake`."""

import datetime as dt
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordmill as rm

pytestmark = pytest.mark.filterwarnings("error::recordmill.DataWarning")


def metadata(columns=None, partitions=(), **configuration):
    fields = [{"name": n, "type": t} for n, t in (columns or {"id": "long"}).items()]
    schema = json.dumps({"type": "struct", "fields": fields})
    own = {"schemaString": schema, "partitionColumns": partitions, "configuration": configuration}
    return {"metaData": own}


def protocol(*features):
    return {"protocol": {"minReaderVersion": 3, "readerFeatures": features}}


def add(number, vector=None, **partition):
    return {
        "add": {"path": f"f%20{number}", "partitionValues": partition, "deletionVector": vector}
    }


def remove(number):
    return {"remove": {"path": f"f%20{number}"}}


def write_table(folder, *commits, first=0):
    """Files 0 to 3 each hold their number."""
    (folder / "_delta_log").mkdir(exist_ok=True)
    for number in range(4):
        pq.write_table(pa.table({"id": [number]}), folder / f"f {number}")
    for version, actions in enumerate(commits, first):
        text = "".join(json.dumps(action) + "\n" for action in actions)
        (folder / f"_delta_log/{version:020}.json").write_text(text)
    return folder


def write_checkpoint(path, *actions):
    text_map = pa.map_(pa.string(), pa.string())
    described = {"schemaString": pa.string(), "partitionColumns": pa.list_(pa.string())}
    schema = {
        "add": pa.struct({"path": pa.string(), "partitionValues": text_map}),
        "metaData": pa.struct({**described, "configuration": text_map}),
        "sidecar": pa.struct({"path": pa.string()}),
    }
    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.Table.from_pylist(list(actions), pa.schema(schema)), path)


def ids_of(source, **options):
    return pa.table(rm.open(source, **options))["id"].to_pylist()


def test_only_the_files_of_the_last_version_are_read(tmp_path):
    write_table(tmp_path, [metadata(), add(1), add(0)], [remove(1), add(2)], [remove(0)], [add(0)])
    assert ids_of(tmp_path) == [0, 2]
    with pytest.warns(rm.DataWarning, match="Delta table, read without its log"):
        assert ids_of(tmp_path / "f*") == [0, 1, 2, 3]
    write_table(tmp_path, [remove(0), remove(2)], first=4)
    assert (len(rm.open(tmp_path)), rm.open(tmp_path).schema.names) == (0, ["id"])


@pytest.mark.parametrize("form", ["single", "parts", "sidecar"])
def test_a_checkpoint_stands_in_for_earlier_commits(form, tmp_path):
    log = write_table(tmp_path, [remove(0), add(3)], first=8) / "_delta_log"
    name = f"{7:020}.checkpoint"
    if form == "single":
        write_checkpoint(log / f"{name}.parquet", add(0), metadata(), add(1))
    elif form == "parts":
        write_checkpoint(log / f"{name}.0000000001.0000000002.parquet", add(0), metadata())
        write_checkpoint(log / f"{name}.0000000002.0000000002.parquet", add(1))
    else:
        write_checkpoint(log / f"{name}.80a0.parquet", metadata(), {"sidecar": {"path": "s"}})
        write_checkpoint(log / "_sidecars/s", add(0), add(1))
    write_checkpoint(log / f"{8:020}.checkpoint.0000000001.0000000002.parquet", add(2))
    assert ids_of(tmp_path) == [1, 3]


def test_the_log_gives_partitions_their_types_and_columns_their_order(tmp_path):
    columns = {"day": "date", "id": "long", "code": "string", "at": "timestamp", "new": "double"}
    first = add(0, day="2024-05-06", code="007", at="2024-05-06 07:08:09.000000")
    second = add(1, day=None, code="8", at="")
    data = rm.open(write_table(tmp_path, [metadata(columns, ["day", "code", "at"]), first, second]))
    at = dt.datetime(2024, 5, 6, 7, 8, 9, tzinfo=dt.UTC)
    assert data.schema.names == list(columns)
    assert [list(row.values()) for row in pa.table(data).to_pylist()] == [
        [at.date(), 0, "007", at, None],
        [None, 1, "8", None, None],
    ]


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ([add(0, {"storageType": "u"}), remove(0)], "deletion vectors"),
        ([metadata(**{"delta.columnMapping.mode": "name"})], "column mapping"),
        ([protocol("catalogManaged")], "feature catalogManaged"),
        ([{"add": {"path": "s3://elsewhere/f"}}], "not inside the folder"),
        ([{"add": {"size": 1}}], r"01\.json: record 0: this is no action"),
        ([], r"01\.json: this commit of the Delta log is empty"),
    ],
)
def test_what_would_give_wrong_rows_is_refused_by_name(actions, message, tmp_path):
    write_table(tmp_path, [protocol("deletionVectors", "columnMapping"), metadata(), add(0)])
    assert ids_of(tmp_path) == [0]
    with pytest.raises(rm.Error, match=message):
        rm.open(write_table(tmp_path, actions, first=1))


def test_a_missing_commit_or_file_is_named(tmp_path):
    write_table(tmp_path, [metadata(), add(0), add(9)])
    with pytest.raises(FileNotFoundError, match=r"f 9.*missing_shards"):
        rm.open(tmp_path)
    with pytest.warns(rm.DataWarning, match="f 9"):
        assert ids_of(tmp_path, missing_shards="skip") == [0]
    with pytest.raises(FileNotFoundError, match=r"01\.json: this commit"):
        rm.open(write_table(tmp_path, [add(1)], first=2), missing_shards="skip")
