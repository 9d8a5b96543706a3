import gzip
import io
import itertools

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recordmill as rm

KEYED = "7 |w 3:1 |label 0 1\n|w 9:1\n8 |label 1 0 |w 4:1 5:0.5\n8 |w\n"
LINES = "|x 1.5 2 |y 1\n|x -3 4e2 |y 0\n|y 2 |x 5 6\n"
SYMBOLIC = "utt-1 |x 1\nutt-1 |x 2\n007 |x 3\n7 |x 4\n |x 5\n"


@pytest.fixture(scope="module")
def ctf(tmp_path_factory):
    """Opens text under a name that gives no hint."""
    folder, numbers = tmp_path_factory.mktemp("ctf"), itertools.count()

    def open_text(text, **arguments):
        path = folder / f"{next(numbers)}.txt"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return rm.open(path, **arguments)

    return open_text


def columns(data):
    return pa.table(data).to_pydict()


def test_types_follow_from_the_whole_file(ctf):
    batch = ctf(KEYED).take([0, 1])
    assert (batch["label"].dtype, batch["label"].tolist()) == (np.float32, [[0, 1], [1, 0]])
    assert (batch["_key"].dtype, batch["_key"].tolist()) == (np.int64, [7, 8])
    words = batch["w"]
    assert (words.dim, words.indices.tolist(), words.values.tolist()) == (
        10,
        [3, 9, 4, 5],
        [1, 1, 1, 0.5],
    )
    assert (words.offsets.tolist(), words.sample_offsets.tolist()) == ([0, 2, 4], [0, 1, 2, 4, 4])
    assert columns(ctf(LINES)) == {
        "x": [[1.5, 2], [-3, 400], [5, 6]],
        "y": [1, 0, 2],
        "_key": [0, 1, 2],
    }
    assert columns(ctf(SYMBOLIC)) == {"x": [[1, 2], [3], [4, 5]], "_key": ["utt-1", "007", "7"]}
    assert ctf("|a 1\n|b 2\n").take([0, 1])["a"].tolist() == [1, None]
    assert columns(ctf("|a 1 |b 3e38\n|a 4e38 |b 1e-60\n"))["a"] == [1, 4e38]
    assert ctf("|a 0.1\n", options={"precision": "double"})[0]["a"] == 0.1
    assert [ctf(text).metadata["has_sequence_ids"] for text in (KEYED, LINES)] == [True, False]


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "bom on every line": lambda text: "".join("\ufeff" + line for line in text.splitlines(True)),
    "tabs": lambda text: text.replace(" ", "\t"),
    "no final newline": str.rstrip,
    "trailing blanks": lambda text: text.replace("\n", " \t\n"),
    "blank lines": lambda text: "\n \n" + text.replace("\n", "\n\r\n\t\n"),
    "comment lines": lambda text: "|# 1 |# é\n" + text.replace("\n", "\n  |# 2:3 e99\n") + "|#",
    "comments": lambda text: text.replace("\n", "|# 5 6\n"),
    "all": lambda text: "\ufeff\r\n|# a\r\n" + text.replace("\n", "\r\n\r\n|#\r\n") + "\x1a",
}


@pytest.mark.parametrize("form", SAVED_AS)
@pytest.mark.parametrize("text", [KEYED, LINES, SYMBOLIC], ids=["keyed", "lines", "symbolic"])
def test_files_as_people_save_them_read_like_clean_ones(ctf, text, form):
    clean, saved = ctf(text), ctf(SAVED_AS[form](text))
    assert pa.table(saved).equals(pa.table(clean))
    assert saved.metadata | {"files": []} == clean.metadata | {"files": []}
    assert [saved.locate(i).samples for i in (0, 1)] == [clean.locate(i).samples for i in (0, 1)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (KEYED.encode("utf-16"), "UTF-16"),
        (KEYED.encode("utf-16-be"), "UTF-16"),
        ("\n|# a\n|x 1\n\n|x 1,5\n", "line 5: .*decimal comma"),
        ("|# a\n1 |x 1:1\n\n|x 3:0,5\n", "line 4: .*decimal comma"),
        (LINES.replace("\n", "\r"), "line 1: .*lone CR"),
        ("0 |x 1 |# a\r1 |x 2 |# b\r", "line 1: .*lone CR"),
        ("0 |x 1 |# a\r1 |y 2 |# b\r", "line 1: .*lone CR"),
        ("0 |x 1 2\n1 |x\u00a03\u00a04\n", "line 2: the field .* no-break"),
        ("0 |x 1 2\n1 |x 3\u202f4\n", "line 2: bad number .* no-break"),
        ("0 |x 1 2\n1\u00a0|x 3 4\n", "line 2: the key .* no-break"),
        ("0 |x 1 2\n\u3000|x 3 4\n", "line 2: the key .* no-break"),
        ("0 |x 1 2\n1 \u2009|x 3 4\n", "line 2: .* no-break"),
        ("Iris data\n" + LINES, "line 1: the first line must start"),
        ("1 |x 1\n# |x 2\n", r"line 2: .*a comment starts with '\|#'"),
        ("10 |x 1\n 9 |x 2\n", "line 2: .*first column"),
        ("1 |x 1\n2\n3 |x 1\n", "line 2: line without a usable sample"),
        ("1 |x 1 2\n0.5 0.3 |y 1\n", "line 2: text outside any field: '0.5'"),
        ("|x 1\n|x 1 |x 2\n", "line 2: stream 'x' comes twice"),
        ("|x 2024-01-02\n", "line 1: bad number"),
        ("|x 1\n|x nan\n", "line 2: bad number"),
        ("|x 1\n|x 2\0\0\0\n", "line 2: text outside"),
        ("|x 1\n|x 1e999\n", "line 2: '1e999' .* does not fit"),
        ("|x 1 2\n|x", "line 2: the file ends before a value"),
        ("1 |x 1\n18446744073709551616 |x 2\n", "line 2: .*64 bits"),
    ],
)
def test_messages_name_the_line_and_the_cause(ctf, text, cause):
    with pytest.raises(rm.Error, match=cause):
        columns(ctf(text))


@pytest.mark.filterwarnings("ignore::recordmill.DataWarning")
@pytest.mark.parametrize("tail", ["9 ", "9 |", "9 |la", "9 |label", "9 |label ", "9 |w 1:1 |lab"])
def test_a_line_that_is_cut_before_a_value_has_no_say_in_the_schema(ctf, tail):
    with pytest.raises(rm.Error, match="line 5: the file ends") as caught:
        ctf(KEYED + tail)
    assert (caught.value.kind, caught.value.offset) == ("truncated", len(KEYED))
    data = ctf(KEYED + tail, on_error="skip")
    assert pa.table(data).equals(pa.table(ctf(KEYED)))
    assert [(d.kind, d.records_lost) for d in data.skipped] == [("truncated", 1)]


@pytest.mark.parametrize("tail", ["8 |w", "8 |w ", "9 |v 1:1\n9 |v", "|#note", "|# a note", " "])
def test_what_may_end_a_file_without_a_newline(ctf, tail):
    assert columns(ctf(KEYED + tail)) == columns(ctf(KEYED + tail + "\n"))


def test_strict_follows_cntk(ctf):
    def strict(text, **options):
        return ctf(text, format="ctf", options={"strict": True, **options})

    assert len(strict("\ufeff\n 1 |x 1\r\n1 |x 2\r\n")) == 1
    assert len(strict("|# a comment first means line mode\n1 |x 1\n1 |x 2\n")) == 3
    assert columns(strict("a|b |x 1\n |x 2\n", keys="symbolic").select(["_key"])) == {
        "_key": ["a|b"]
    }
    refused = {
        "1 |x 1\n\n": "without a usable",
        "1 |x 1\n|y 1\n": "fewer samples",
        SYMBOLIC: "symbolic",
    }
    for text, cause in refused.items():
        assert len(ctf(text)) == len(columns(ctf(text))["_key"])
        with pytest.raises(rm.Error, match=cause):
            columns(strict(text))


def test_keys(ctf):
    assert columns(ctf("009 |x 1\n9|x 2\n1 |x 3\n9 |x 4\n"))["_key"] == [9, 1, 9]
    assert columns(ctf(f"{2**64 - 1} |x 1\n0 |x 1\n"))["_key"] == [2**64 - 1, 0]
    assert columns(ctf("12 |x 1\n9f |x 1\n"))["_key"] == ["12", "9f"]
    assert columns(ctf("07 |x 1\n7 |x 1\n", options={"keys": "symbolic"}))["_key"] == ["07", "7"]
    assert columns(ctf(b"caf\xe9 |x 1\n"))["_key"] == [b"caf\xe9"]
    lines = ctf(SYMBOLIC + "7 |# c\n", options={"skip_sequence_ids": True})
    assert columns(lines) == {"x": [1, 2, 3, 4, 5], "_key": [0, 1, 2, 3, 4]}
    assert lines.metadata["has_sequence_ids"] is False


def test_a_no_break_space_cannot_hide_a_declared_stream(ctf):
    features = {"x": rm.Feature("float32", shape=(None, 1))}
    with pytest.raises(rm.Error, match=r"line 2: the field .* no-break"):
        columns(ctf("0 |x 1\n0 |x\u00a02\n", features=features))


def test_other_spaces_may_stand_in_comments_and_between_the_words_of_a_name(ctf):
    data = ctf("0 |my\u00a0name 1 |# costs\u00a05\r or so\n")
    assert columns(data) == {"my\u00a0name": [1], "_key": [0]}


def test_another_stream_prefix(ctf):
    text = KEYED.replace("|", "$") + "$# a | b\n"
    assert columns(ctf(text, format="ctf", options={"stream_prefix": "$"})) == columns(ctf(KEYED))


def test_chunks_locate_and_find(ctf):
    data = ctf(
        "\ufeff1 |x 1\n1 |x 2\n5 |x 3\n3 |x 4 |# a long comment\n4 |x 5\n",
        options={"chunk_size": 21},
    )
    assert [(c.offset, c.size, c.records, c.samples) for c in data.chunks] == [
        (3, 21, 2, 3),
        (24, 25, 1, 1),
        (49, 7, 1, 1),
    ]
    found = data.find(3)
    assert (found, found.offset, found.size, found.samples, found.chunk) == (2, 24, 25, 1, 1)
    assert data.locate(found).offset == 24


@pytest.mark.parametrize(
    ("dtype", "shape", "expected"),
    [
        ("float64", (None, 2), [[1, 2], [3, 4]]),
        ("int16", (None,), [1, 2, 3, 4]),
        ("float16", (2, 2), [[1, 2], [3, 4]]),
        ("uint64", (None, None), [[1, 2], [3, 4]]),
        ("int64", (None, 2, 1), [[[1], [2]], [[3], [4]]]),
        ("int32", None, [[1, 2], [3, 4]]),
    ],
)
def test_declared_streams_with_aliases(ctf, dtype, shape, expected):
    features = {"signal": rm.Feature(dtype, shape=shape, key="s")}
    data = ctf("4 |s 1 2.0 |other what?\n|s 0.3e1 4\n", format="ctf", features=features)
    assert columns(data) == {"signal": [expected], "_key": [4]}


def test_declarations_are_held_to(ctf):
    def read(text, dtype="float32", **feature):
        return columns(ctf(text, features={"x": rm.Feature(dtype, **feature)}))["x"]

    assert read(f"|x {2**63 - 1} {-(2**63)}\n", "int64", shape=(2,)) == [[2**63 - 1, -(2**63)]]
    assert read("|y 1\n|x 2\n", shape=(), default=9) == [9, 2]
    assert read("|y 1\n|x 2\n", shape=(None,), optional=True) == [None, [2]]
    assert read("|x 2:7\n", "int8", shape=(5,), sparse=True) == [[[{"index": 2, "value": 7}]]]
    with pytest.warns(Warning, match="line 2: .* padded with zeros"):
        assert read("|x 1 2\n|x 3\n", shape=(2,)) == [[1, 2], [3, 0]]
    for text, feature, cause in [
        ("|x 1 2 3\n", {"shape": (2,)}, "too many dense values"),
        ("1 |x 1 2\n|x 1 2\n", {"shape": (2,)}, r"\(None, 2\)"),
        ("|x 5:1\n", {"shape": (5,), "sparse": True}, "out of range"),
        ("|x 1:1\n", {"shape": (5,)}, "sparse=True"),
        ("|x 1.5\n", {"shape": (), "dtype": "int64"}, "does not fit int64"),
        ("|x 1e39\n", {"shape": ()}, "float64"),
        ("|y 1\n", {"shape": ()}, "line 1 has no sample of 'x'"),
        ("|y 1\n", {}, "it has: y"),
        ("|x 1\n", {"shape": (2**30,)}, "RECORDMILL_MAX_RECORD_BYTES"),
        ("1 |x 1\n" * 5000, {"shape": (None, 2**28)}, "MAX_RECORD_BYTES allows once 'x' is padded"),
        ("|x 1:1\n", {"shape": (None, 3, 4), "sparse": True}, "a list of vectors"),
        ("|x 1:1\n", {"shape": (None, 2**63), "sparse": True}, "at most"),
    ]:
        with pytest.raises(rm.Error, match=cause):
            read(text, **feature)


@pytest.mark.filterwarnings("ignore:skipped")
def test_the_budget_is_spent_once_however_often_a_line_is_read(ctf):
    text = "1 |x 1\n|x oops\n2 |x 2\n|x 3\n|x 4f\n"
    loader = ctf(text, max_errors=2).batches(1, output="arrow")
    for _ in range(3):
        assert pa.Table.from_batches(loader)["x"].to_pylist() == [[1], [2, 3]]
    assert [(damage.offset, damage.record) for damage in loader.skipped] == [(10, 0), (31, 1)]
    with pytest.raises(rm.Error, match=r"line 5: .*max_errors=1"):
        columns(ctf(text, max_errors=1))


@pytest.mark.filterwarnings("ignore:skipped")
def test_a_sequence_that_loses_its_only_sample_is_skipped_whole(ctf):
    text = "|x 1\n|x oops\n|x 3\n"
    with pytest.raises(rm.Error, match=r"line 2: bad number.*has no sample"):
        columns(ctf(text, max_errors=5))
    assert columns(ctf(text, on_error="skip", max_errors=1)) == {"x": [1, 3], "_key": [0, 2]}


@pytest.mark.filterwarnings("ignore:skipped")
@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ("|x 1 2 oops |w 1:1", "bad number"),
        ("|x 1 2 w 1:1", "bad number"),
        ("|x 1:1 2:1 3:1 |w 1:1", "bad number"),
        ("|x 1e39 2,5 |w 1:1", "does not fit float32"),
        ("|x 1 2 |w 99:1 3:0,5", "decimal comma"),
        ("|x 1 2 |w 123456789012:", "bad number"),
        ("|x 1 2 |w 99:1 7", "missing colon"),
        ("|x 1 2 |w 1:1|x 1 2 3", "comes twice"),
    ],
)
@pytest.mark.parametrize("place", [0, 2])
def test_a_bad_line_changes_no_inferred_type(ctf, fields, cause, place):
    lines = ["|x 3 4 |w 4:1 0:2\n", "|x 5 6 |w 2:1\n"]
    clean = ctf("".join(lines))
    lines.insert(place, fields + "\n")
    data = ctf("".join(lines), format="ctf", on_error="skip")
    assert data.schema.field("x").type == clean.schema.field("x").type
    batch = data.take(range(3))
    assert batch["w"].dim == 5
    assert [row for row in batch["x"].tolist() if row != [1, 2]] == [[3, 4], [5, 6]]
    (damage,) = data.skipped
    assert cause in damage.cause


@pytest.mark.parametrize("key", ["#1", "\ufeffa"])
def test_a_key_that_would_not_read_back_is_refused(tmp_path, key):
    with pytest.raises(rm.Error, match="cannot hold the key"), rm.Writer(tmp_path / "a.ctf") as out:
        out.write({"x": 1.0, "_key": key})


def test_a_line_past_the_limit_is_refused(ctf, monkeypatch):
    monkeypatch.setenv("RECORDMILL_MAX_LINE_BYTES", "100")
    assert len(ctf("1 |x 1\n" * 100)) == 1
    for start in ("", "1 "):
        with pytest.raises(rm.Error, match="RECORDMILL_MAX_LINE_BYTES"):
            ctf(f"{start}|x 1\n{start}|x{' 1' * 50}\n")


def test_gzip_and_a_byte_at_a_time_give_the_same(ctf):
    class Trickle(io.RawIOBase):
        def __init__(self, content):
            self.content = io.BytesIO(content)

        def readinto(self, out):
            return self.content.readinto(memoryview(out)[:1])

    for text in (KEYED, LINES, SYMBOLIC):
        content, clean = SAVED_AS["all"](text).encode(), columns(ctf(text))
        assert columns(ctf(gzip.compress(content))) == clean
        (batch,) = rm.stream(Trickle(content), output="arrow")
        assert batch.to_pydict() == clean


def test_other_text_is_not_taken_for_ctf(tmp_path):
    for text in (
        "a,b\n1,2\n",
        "| a | b |\n|---|---|\n| 1 | 2 |\n",
        "id|name\n1|Ann\n",
        "1 |f a:1\n",
    ):
        (tmp_path / "other").write_text(text)
        assert rm.detect(tmp_path / "other") is None


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.integers(0, 20))
def test_numbers_are_rounded_as_python_rounds_them(ctf, values, digits):
    words = [form % value for value in values for form in ("%r", f"%.{digits}f", f"%+.{digits}E")]
    words = [word for word in words if np.isfinite(float(word))]
    got = ctf(f"|x {' '.join(words)}\n", options={"precision": "double"})[0]["x"]
    assert got.tobytes() == np.array([float(word) for word in words]).tobytes()
