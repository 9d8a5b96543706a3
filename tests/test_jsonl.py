"""Reading JSON Lines, with Python's json for the truth."""

import gzip
import io
import json
import os
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordmill as rm
from helpers import command, write_ids, write_jsonl
from json_files import CHATS, as_read, plain, random_documents, rows_of
from run_files import losses, write_events

both_readers = pytest.mark.parametrize("how", [rm.open, rm.stream])
ROWS = [{"id": n, "text": f"é {n}\u2028", "tags": ["a"] * n} for n in range(4)]
LINES = [json.dumps(row, ensure_ascii=False).encode() for row in ROWS]


def write(folder, content, name="a.jsonl"):
    (folder / name).write_bytes(content)
    return folder / name


def read(how, path, **options):
    """The rows, and what was skipped."""
    data = how(path, **options)
    return rows_of(data if how is rm.stream else data.batches(7)), data.skipped


def test_every_public_file_agrees_with_json(shared_data):
    paths = sorted((shared_data / "jsonl").rglob("*.json*"))
    assert len(paths) == 8
    for path in paths:
        content = pa.input_stream(path).read()
        whole = path.suffix == ".json"
        rows = json.loads(content) if whole else [*map(json.loads, content.splitlines())]
        data = rm.open(path)
        assert rm.detect(path) == "jsonl"
        assert [*map(plain, data)] == rows_of(data.batches(3)) == as_read(rows), path
        assert rows_of(rm.stream(path)) == as_read(rows), path


@pytest.mark.parametrize("seed", range(150))
def test_random_documents_agree_with_json(seed, tmp_path):
    rng = random.Random(seed)
    rows = random_documents(rng)
    style = {"ensure_ascii": rng.random() < 0.5, "separators": rng.choice([None, (",", ":")])}
    cut = rng.randrange(len(rows))
    write(
        tmp_path, json.dumps(rows[:cut], indent=rng.choice([None, 2]), **style).encode(), "0.json"
    )
    write(tmp_path, "\n".join(json.dumps(row, **style) for row in rows[cut:]).encode(), "1.json")
    data = rm.open(tmp_path)
    pa.table(data).validate(full=True)
    assert [*map(plain, data)] == rows_of(data.batches(5)) == as_read(rows)
    for name in data.schema.names:
        assert rows_of([data.select([name]).take([len(rows) - 1])]) == [{name: rows[-1].get(name)}]


@pytest.mark.parametrize("seed", range(10))
def test_a_changed_line_is_refused_exactly_if_json_refuses_it(seed, tmp_path):
    rng = random.Random(seed)
    lines, sound = [], []
    for row in [row for _ in range(20) for row in random_documents(rng)]:
        line = bytearray(json.dumps({"v": row}).encode())
        at = rng.randrange(6, len(line))
        line[at : at + rng.randrange(2)] = rng.sample(b'{}[]",:\\ 0-.eEn\t\xff', rng.randrange(2))
        try:
            value = json.loads(line)
            json.dumps(value, ensure_ascii=False).encode()
            sound.append(value)
        except UnicodeEncodeError:
            continue  # A lone surrogate, which has a test of its own.
        except ValueError:
            pass
        lines.append(line)
    with pytest.warns(rm.DataWarning):
        rows, skipped = read(rm.open, write(tmp_path, b"\n".join([*lines, b""])), on_error="skip")
    assert rows == as_read(sound)
    assert len(skipped) == len(lines) - len(sound)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([1, -(2**63), 2**63 - 1], pa.int64()),
        ([0, 2**64 - 1], pa.uint64()),
        ([1, 0.5, 2**53], pa.float64()),
        ([True, None], pa.bool_()),
        ([None, "2020-01-02"], pa.large_string()),
        ([None, None], pa.null()),
        ([[], [None, 1]], pa.large_list(pa.int64())),
        ([{"a": 1, "b": None}, {"b": "x", "a": 0.5}], pa.struct({"a": "f8", "b": "large_string"})),
        ([[{"a": 1}], None], pa.large_list(pa.struct({"a": pa.int64()}))),
    ],
)
def test_a_column_gets_the_type_that_holds_all_its_values(values, kind, tmp_path):
    data = rm.open(write_jsonl(tmp_path / "a.jsonl", ({"v": value} for value in values)))
    assert data.schema == pa.schema([pa.field("v", kind, nullable=None in values)])
    assert pa.table(data)["v"].to_pylist() == values


@pytest.mark.parametrize(
    "values",
    [
        [1, "1", None],
        [True, 1],
        [2**64, 1],
        [-1, 2**63],
        [0.5, 2**53 + 1],
        [[1, "x"]],
        [{}],
        [{"a": 1}, {"a": 1, "b": None}],
        [[{"a": 1, "b": 2}, {"b": 2, "a": 1}]],
        [[{"a": 1}, {"a": 1.0}]],
        [dict.fromkeys(map(str, range(300)), 1)],
    ],
)
def test_values_with_no_one_type_come_as_they_were_written(values, tmp_path):
    data = rm.open(write_jsonl(tmp_path / "a.jsonl", ({"v": value} for value in values)))
    texts = [None if value is None else json.dumps(value) for value in values]
    assert pa.table(data)["v"].to_pylist() == texts
    assert repr([row["v"] for row in data]) == repr(values)
    assert repr(data.take(range(len(data)))["v"].tolist()) == repr(values)


@pytest.mark.parametrize("chats", [CHATS[:1], CHATS])
@pytest.mark.parametrize("output", ["numpy", "torch"])
def test_chats_come_exactly_as_written(chats, output, tmp_path):
    data = rm.open(write_jsonl(tmp_path / "a.jsonl", chats))
    (batch,) = data.batches(10, output=output)
    assert json.dumps(batch["messages"].tolist()) == json.dumps([c["messages"] for c in chats])
    assert json.dumps(data[-1]["messages"]) == json.dumps(chats[-1]["messages"])


def test_the_option_json_lets_unlike_chats_mix(tmp_path):
    even, uneven = (write_jsonl(tmp_path / f"{n}.jsonl", CHATS[:n]) for n in (1, 3))
    with pytest.raises(rm.Error, match=r"'messages' is .* but json"):
        rm.mix([rm.open(even), rm.open(uneven)]).batches(4)
    parts = [rm.open(path, options={"json": "messages"}) for path in (even, uneven)]
    (batch,) = rm.mix(parts).batches(4)
    expected = [chat["messages"] for chat in CHATS[:1] + CHATS]
    assert sorted(batch["messages"].tolist(), key=repr) == sorted(expected, key=repr)
    with pytest.raises(rm.Error, match="no record has that key"):
        rm.open(even, options={"json": "massages"})


def test_a_path_selects_from_structs_lists_and_json_text(tmp_path):
    rows = [
        {"meta": {"lang": "en", "a/b": 1}, "turns": [{"role": "u"}, {"role": "a", "x": [1]}]},
        {"meta": {"score": 0.5}, "turns": [{"x": "y"}], "wide": {str(n): n for n in range(300)}},
        {"meta": "none", "real/name": 7},
    ]
    path = write_jsonl(tmp_path / "a.jsonl", rows)
    expected = {
        "meta/lang": ["en", None, None],
        "meta/a/b": [1, None, None],
        "turns/role": [["u", "a"], [None], None],
        "turns/x": [[None, [1]], ["y"], None],
        "wide/299": [None, 299, None],
        "real/name": [None, None, 7],
    }
    batch = rm.open(path, columns=expected).take(range(3))
    assert {name: column.tolist() for name, column in batch.items()} == expected
    features = {"score": rm.Feature("float32", key="meta/score", default=-1)}
    assert rm.open(path, features=features).take(range(3))["score"].tolist() == [-1, 0.5, -1]
    with pytest.raises(rm.Error, match="no column 'meta/lnag'"):
        rm.open(path, columns=["meta/lnag"])


def test_the_last_of_a_repeated_key_wins(tmp_path):
    content = (
        b'{"a": [["x"]], "o": {"k": 1, "k": 2}, "a": [["y", "z"]], "b": 1, "b": null}\n{"b": 2}'
    )
    assert [*map(plain, rm.open(write(tmp_path, content)))] == [
        {"a": [["y", "z"]], "o": {"k": 2}, "b": None},
        {"a": None, "o": None, "b": 2},
    ]


AS_SAVED = {
    "BOM": b"\xef\xbb\xbf" + b"\n".join(LINES) + b"\n",
    "joined files with BOMs": b"".join(b"\xef\xbb\xbf" + line + b"\n" for line in LINES),
    "CRLF": b"\r\n".join(LINES) + b"\r\n",
    "blank lines": b"\n \r\n" + b"\n\n\t\n".join(LINES) + b"\n\n ",
    "padded lines": b"".join(b"  " + line + b" \t\n" for line in LINES),
    "no final line break": b"\n".join(LINES),
    "an array": json.dumps(ROWS).encode(),
    "an indented array": b"\xef\xbb\xbf\n" + json.dumps(ROWS, indent=2).encode() + b"\r\n",
    "gzip": gzip.compress(b"\n".join(LINES)),
}


@both_readers
@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.txt", "a.jsonl.zst"])
@pytest.mark.parametrize("content", AS_SAVED.values(), ids=AS_SAVED)
def test_files_as_people_save_them(how, name, content, tmp_path):
    assert read(how, write(tmp_path, content, name)) == (ROWS, [])


@pytest.mark.parametrize("content", AS_SAVED.values(), ids=AS_SAVED)
def test_a_stream_that_comes_byte_by_byte(content):
    class Trickle(io.BytesIO):
        def read(self, size):
            return super().read(1)

        read1 = read

    assert rows_of(rm.stream(Trickle(content))) == ROWS


def test_words_for_numbers_and_numbers_out_of_range(tmp_path):
    words = ["NaN", "Infinity", "-Infinity", "1e999", "-1e999", "1e-999", "-0.0", "3"]
    data = rm.open(write(tmp_path, "\n".join(f'{{"x": {word}}}' for word in words).encode()))
    assert repr(data.take(range(len(data)))["x"].tolist()) == repr([*map(float, words)])


@both_readers
def test_a_lone_surrogate_is_replaced_with_one_warning(how, tmp_path):
    rows = [
        {"t": "😀", "j": 1},
        {"t": "a\ud83d", "j": ["\udc00\\ud83d"]},
        {"t": "\ud83d😀", "j": 2},
    ]
    with pytest.warns(rm.DataWarning, match="a.jsonl: line 2: .* U\\+FFFD") as caught:
        got, _ = read(how, write_jsonl(tmp_path / "a.jsonl", rows))
    assert len(caught) == 1
    assert got == [rows[0], {"t": "a\ufffd", "j": ["\ufffd\\ud83d"]}, {"t": "\ufffd😀", "j": 2}]


@both_readers
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_wide_text_is_named(how, encoding, tmp_path):
    path = write(tmp_path, b"\n".join(LINES).decode().encode(encoding), "a.txt")
    with pytest.raises(rm.Error, match="UTF-16"):
        read(how, path, on_error="skip")


BAD_LINES = {
    b'{"id": 9, "new": [1,]}': "a value is missing",
    b'{"id": "9" "new": 1}': "comma",
    b'{"id": 09}': "09 is no value",
    b'{"id": None}': "json.dumps",
    b'{"id": "\\q"}': "wrong escape",
    b'{"id": "\xe9"}': "not UTF-8",
    b'{"id": "a\tb"}': "control character",
    b'{"id": "open': "closing quote",
    b'{"id": {"a": 1}': "not valid JSON",
    b'{"id": 9}{"id": 9}': "more follows",
    b'{"id": 9}\r{"id": 9}': "CR alone",
    b'{"id": 9},': "last character",
    b"{": "several lines",
    b'["id", 9]': "one JSON object",
    b"a title": "not a JSON object",
    b'{"id": ' + b"[" * 100_000 + b"]" * 100_000 + b"}": "RECORDMILL_MAX_NESTING",
    b'{"id": "' + b"x" * 900_000 + b'"}': "RECORDMILL_MAX_LINE_BYTES",
}


@both_readers
@pytest.mark.parametrize(("line", "cause"), BAD_LINES.items(), ids=range(len(BAD_LINES)))
def test_a_bad_line_is_named_and_costs_only_itself(how, line, cause, tmp_path, monkeypatch):
    monkeypatch.setenv("RECORDMILL_MAX_LINE_BYTES", "300000")
    before = b"\n\n".join([*LINES[:2], b""])
    path = write(tmp_path, before + b"\n".join([line, *LINES[2:], b"?"]))
    with pytest.raises(rm.Error, match=f"line 5: .*{cause}") as caught:
        read(how, path)
    assert (caught.value.path, caught.value.offset, caught.value.record) == (
        str(path),
        len(before),
        2,
    )
    with pytest.warns(rm.DataWarning):
        rows, skipped = read(how, path, on_error="skip")
    assert rows == ROWS
    assert [damage.cause[:7] for damage in skipped] == ["line 5:", "line 8:"]


@pytest.mark.filterwarnings("ignore::recordmill.DataWarning")
def test_a_cut_array_is_never_whole_and_its_inner_objects_are_no_records(tmp_path):
    content = json.dumps(CHATS, indent=1).encode()
    for cut in range(2, len(content)):
        path = write(tmp_path, content[:cut])
        rows, skipped = read(rm.open, path, on_error="skip", index=False)
        assert rows == CHATS[: len(rows)] and [d.kind for d in skipped] == ["truncated"], cut


def test_a_bad_item_of_an_array_is_named_by_its_line_and_recover_writes_lines(tmp_path):
    content = json.dumps(ROWS, indent=1).encode().replace(b'"id": 1', b'"id": ?')[:-9]
    path = write(tmp_path, content, "a.json")
    with pytest.raises(rm.Error, match=r"record 1: line 7: .*\? is no value"):
        rm.open(path)
    assert command("recover", path, "-o", tmp_path / "b.jsonl").returncode == 3
    lines = (tmp_path / "b.jsonl").read_bytes().splitlines()
    assert [*map(json.loads, lines)] == [ROWS[0], ROWS[2]]


def test_too_many_keys_are_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("RECORDMILL_MAX_COLUMNS", "50")
    with pytest.raises(rm.Error, match=r"line 51: .*RECORDMILL_MAX_COLUMNS"):
        rm.open(write_jsonl(tmp_path / "a.jsonl", ({str(n): n} for n in range(99))))


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Four sections of 16 MiB. One line covers the second, and keys and types change late."""
    rows = [{"id": n, "text": "x" * (34 << 20 if n == 9 else 7000), "v": 1} for n in range(2500)]
    rows[-1] |= {"late": True, "v": "one"}
    return write_jsonl(tmp_path_factory.mktemp("large") / "a.jsonl", rows), rows


def test_a_large_file_has_one_index_on_any_number_of_cores(large):
    path, rows = large
    cores = os.sched_getaffinity(0)
    data = rm.open(path, index=False)
    assert rows_of(data.batches(500)) == as_read(rows)
    try:
        os.sched_setaffinity(0, [min(cores)])
        alone = rm.open(path, index=False)
    finally:
        os.sched_setaffinity(0, cores)
    assert (alone.chunks, alone.schema) == (data.chunks, data.schema)


def test_a_bad_line_late_in_a_large_file_has_its_true_number(large, tmp_path):
    path = write(tmp_path, large[0].read_bytes() + b"oops\n")
    with pytest.raises(rm.Error, match="record 2500: line 2501: "):
        rm.open(path)
    with pytest.warns(rm.DataWarning):
        damaged = rm.open(path, on_error="skip")
    # One scan from the start cuts the chunks that the sections do.
    assert [c.offset for c in damaged.chunks] == [c.offset for c in rm.open(large[0]).chunks]


@pytest.mark.parametrize("pattern", ["", "*"])
@pytest.mark.parametrize("other", ["tfrecord", "parquet", "tfevents"])
@pytest.mark.filterwarnings("ignore:.*left out")
def test_json_beside_other_data_is_not_the_data(other, pattern, tmp_path):
    if other == "tfrecord":
        write_ids(tmp_path, [2])
    elif other == "parquet":
        pq.write_table(pa.table({"id": [0, 1]}), tmp_path / "m.parquet")
    else:
        write_events(tmp_path, losses([0, 1]))
    for name, packing in {"a.jsonl": None, "z.json": None, "z.json.gz": "gzip"}.items():
        write_jsonl(tmp_path / name, ROWS * 99, packing)
    data = rm.open(tmp_path / pattern)
    assert (data.metadata["format"], len(data)) == (other, 2)
    if other != "parquet":
        followed = rm.stream(tmp_path / pattern, follow=True, idle_timeout=0, output="arrow")
        assert sum(map(len, followed)) == 2


def test_json_files_are_the_data_where_there_is_no_other(tmp_path):
    write(tmp_path, json.dumps(ROWS).encode(), "train.json")
    write(tmp_path, b'{"splits": 1}', "dataset_info.json")
    assert len(rm.open(tmp_path)) == len(rm.open(tmp_path / "*.json")) == 4
    write(tmp_path, b'{\n "a": 1\n}', "settings.json")
    with pytest.warns(rm.DataWarning, match=r"left out.*settings\.json"):
        assert len(rm.open(tmp_path)) == 4
    with pytest.raises(rm.Error, match="several lines"):
        rm.open(tmp_path / "s*.json")
    write_jsonl(tmp_path / "a.jsonl", ROWS[:1])
    write_jsonl(tmp_path / "b.jsonl.zst", ROWS[:2], "zstd")
    with pytest.warns(rm.DataWarning, match="left out: [^,]*train.json;"):
        assert len(rm.open(tmp_path)) == 3


def test_a_pattern_finds_json_files_in_folders_below(tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    write_jsonl(tmp_path / "a/b/train.json", ROWS)
    assert len(rm.open(tmp_path / "**/*")) == len(rm.open(tmp_path / "*/*")) == 4


def test_the_commands_show_json_text_as_json(tmp_path):
    path = write(tmp_path, b'[{"v": {\n"a": [NaN, -1, -Infinity, "\\u001b\xc2\x9bI"]}}, {"v": 1}]')
    printed = command("cat", "--json", path).stdout
    assert printed.isascii()
    assert [*map(json.loads, printed.splitlines())] == [
        {"v": {"a": ["NaN", -1, "-Infinity", "\x1b\x9bI"]}},
        {"v": 1},
    ]
    assert "json" in command("info", path).stdout.split("\n  v")[-1]
    chats = write_jsonl(tmp_path / "chats.jsonl", [c | {"o": {"k": 1}} for c in CHATS])
    assert command("report", chats, "-o", tmp_path / "r.html").returncode == 0
    assert "messages" in (tmp_path / "r.html").read_text()


def test_numbers_batch_as_arrays(tmp_path):
    rows = [{"x": 0.5, "ids": [1, 2]}, {"ids": [3]}]
    (batch,) = rm.open(write_jsonl(tmp_path / "a.jsonl", rows)).batches(2, fill=0, padded=-1)
    np.testing.assert_array_equal(batch["x"], [0.5, 0])
    np.testing.assert_array_equal(batch["ids"], [[1, 2], [3, -1]])
