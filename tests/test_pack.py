"""Dataset.pack, held against plain Python."""

import itertools
import json
import os
import pickle
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import recordmill as rm
from helpers import write_jsonl, write_tfrecord
from token_files import bytes_read, joined, megatron_index, numbered, write_megatron

pytestmark = pytest.mark.filterwarnings("ignore:.*(chunks|zstd frame)")
QUICK = settings(
    max_examples=60, deadline=None, derandomize=True, suppress_health_check=HealthCheck
)
END = 10**9  # A separator that no document holds.


def write_parquet(path, documents, group=None, **more):
    ids = pa.array(documents, pa.list_(pa.int32()))
    options = {"compression": "none", "use_dictionary": False, "write_page_checksum": True}
    pq.write_table(pa.table({"input_ids": ids, **more}), path, row_group_size=group, **options)
    return path


def both_ways(folder, documents):
    """As tokens that are read where they lie, and as lists that have to be decoded."""
    yield rm.open(write_megatron(folder / "a", documents))
    yield rm.open(write_parquet(folder / "a.parquet", documents, group=max(len(documents) // 5, 1)))


def pieces_of(batch, column="input_ids", pad=0):
    """Each row as its pieces. Checks the positions, the segments and the padding."""
    rows = []
    for ids, positions, segments in zip(
        batch[column], batch["position_ids"], batch["segment_ids"], strict=True
    ):
        assert positions.dtype == segments.dtype == np.int32
        assert (ids[segments == 0] == pad).all()
        assert (positions[segments == 0] == 0).all()
        rows.append([])
        for segment in range(1, segments.max() + 1):
            (places,) = np.nonzero(segments == segment)
            assert (positions[places] == places - places[0]).all()
            assert places[-1] - places[0] == len(places) - 1
            rows[-1].append(ids[places].tolist())
    return rows


def whole(data):
    return data.take(range(len(data)))


def tokens_in(batches):
    kept = [batch["input_ids"][batch["segment_ids"] > 0] for batch in batches]
    return np.concatenate([np.zeros(0, int), *kept])


def test_a_small_example(tmp_path):
    data = rm.open(write_megatron(tmp_path / "a", [[1, 2, 3], [4], [5, 6, 7, 8, 9, 10]], "uint16"))
    packed = data.pack(4, separator=99, pad=77)
    assert {name: rows.tolist() for name, rows in whole(packed).items()} == {
        "input_ids": [[1, 2, 3, 99], [4, 99, 5, 6], [7, 8, 9, 10], [99, 77, 77, 77]],
        "position_ids": [[0, 1, 2, 3], [0, 1, 0, 1], [0, 1, 2, 3], [0, 0, 0, 0]],
        "segment_ids": [[1, 1, 1, 1], [1, 1, 2, 2], [1, 1, 1, 1], [1, 0, 0, 0]],
    }
    assert packed[0]["input_ids"].dtype == np.uint16
    assert [packed.locate(row).record for row in range(4)] == [0, 1, 2, 2]
    assert packed.metadata["packing"] == {
        "documents": 3,
        "tokens": 13,
        "padding": 3,
        "fill": 0.8125,
        "split_documents": 1,
        "truncated_documents": 0,
        "dropped_documents": 0,
        "dropped_tokens": 0,
    }
    bounds = rm.cu_seqlens(whole(packed)["segment_ids"])
    assert (bounds.dtype, bounds.tolist()) == (np.int32, [0, 4, 6, 8, 12, 13, 16])
    assert list(packed.select(["segment_ids"])[0]) == ["segment_ids"]
    assert pieces_of(whole(pickle.loads(pickle.dumps(packed))), pad=77)[1] == [[4, 99], [5, 6]]


@QUICK
@given(
    st.lists(st.integers(0, 20), max_size=30), st.integers(1, 9), st.integers(0, 8), st.booleans()
)
def test_concat_cuts_one_stream(tmp_path_factory, lengths, length, overlap, separated):
    overlap %= length
    documents = numbered(lengths)
    stream = [(n, t) for n, d in enumerate(documents) for t in d + [END] * separated]
    starts = range(0, max(len(stream) - overlap, min(len(stream), 1)), length - overlap)
    expected = [
        [[t for _, t in piece] for _, piece in itertools.groupby(row, lambda pair: pair[0])]
        for row in (stream[start : start + length] for start in starts)
    ]
    for data in both_ways(tmp_path_factory.mktemp("concat"), documents):
        packed = data.pack(length, overlap=overlap, separator=END if separated else None)
        batch = whole(packed)
        assert pieces_of(batch) == expected
        assert packed.metadata["packing"]["padding"] == (batch["segment_ids"] == 0).sum()


@QUICK
@given(
    st.integers(0, 2**32),
    st.sampled_from([0, 1, 9, 900]),
    st.integers(1, 9),
    st.sampled_from(["split", "truncate", "drop"]),
    st.booleans(),
)
def test_best_fit_cuts_only_long_documents(tmp_path_factory, seed, count, length, long, separated):
    random = np.random.default_rng(seed)
    documents = numbered(random.integers(0, random.choice([2, 12, 3000 // (count + 1)]), count))
    sized = [d + [END] * separated for d in documents]
    cut = [[d[at : at + length] for at in range(0, len(d), length)] for d in sized]
    longer = sum(len(pieces) > 1 for pieces in cut)
    if long != "split":
        cut = [pieces[: int(long == "truncate")] if len(pieces) > 1 else pieces for pieces in cut]
    expected = sorted(itertools.chain.from_iterable(cut))
    lost = sum(map(len, sized)) - sum(map(len, expected))

    found = []
    for data in both_ways(tmp_path_factory.mktemp("fit"), documents):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            packed = data.pack(
                length, method="best_fit", long=long, separator=END if separated else None
            )
        assert [f"left out {lost} tokens" in str(w.message) for w in caught] == [True] * (lost > 0)
        counts = packed.metadata["packing"]
        word = {"split": "split", "truncate": "truncated", "drop": "dropped"}[long]
        assert (counts[f"{word}_documents"], counts["dropped_tokens"]) == (longer, lost)
        found.append(whole(packed))
    assert sorted(itertools.chain.from_iterable(pieces_of(found[0]))) == expected
    assert all(np.array_equal(found[0][name], found[1][name]) for name in found[0])


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """1.3 million different tokens in several formats, each of several chunks."""
    folder = tmp_path_factory.mktemp("corpus")
    lengths = np.random.default_rng(1).lognormal(6, 1, 1500).astype(int)
    lengths[700] = 300_000
    documents = numbered(lengths)
    rows = [{"input_ids": document} for document in documents]
    for shard in range(2):
        write_jsonl(folder / f"{shard}.jsonl.zst", rows[shard * 1400 : 1400 + shard * 100], "zstd")
    sources = {
        "megatron": write_megatron(folder / "a", documents),
        "parquet": write_parquet(folder / "a.parquet", documents, group=100),
        "zstd": folder / "*.jsonl.zst",
    }
    return {name: rm.open(source) for name, source in sources.items()}, int(lengths.sum())


@pytest.mark.parametrize("method", ["concat", "best_fit"])
@pytest.mark.parametrize("name", ["megatron", "parquet", "zstd"])
def test_every_token_comes_once_across_resumes(corpus, name, method):
    packed = corpus[0][name].pack(512, method=method)
    assert len(packed.chunks) > 1
    seen, state = [], None
    for world_size, steps in ((2, 9), (3, 5), (1, 20), (4, None)):
        for rank in range(world_size):
            options = {"rank": rank, "world_size": world_size, "window": "3MiB"}
            loader = packed.batches(16, shuffle=True, seed=3, **options)
            if state:
                loader.load_state_dict(state)
            seen += itertools.islice(loader, steps)
        state = json.loads(json.dumps(loader.state_dict()))
    assert np.array_equal(np.sort(tokens_in(seen)), np.arange(1, corpus[1] + 1))

    rows = [len(packed) - 1, 0, 1200, 1201]
    expected = corpus[0]["megatron"].pack(512, method=method).take(rows)
    assert pieces_of(packed.take(rows)) == pieces_of(expected)


@pytest.mark.parametrize("name", ["megatron", "parquet"])
@pytest.mark.parametrize("overlap", [1, 900])
def test_an_overlap_reaches_across_runs(corpus, name, overlap):
    batch = whole(corpus[0][name][:750].pack(4096, overlap=overlap))
    ids, total = batch["input_ids"], batch["input_ids"].max()
    expected = 1 + np.arange(len(ids))[:, None] * (4096 - overlap) + np.arange(4096)
    assert np.array_equal(ids, np.where(expected <= total, expected, 0))
    assert total == corpus[0][name][749]["input_ids"][-1] > expected[-2, -1]


def test_views_of_token_files(corpus):
    for rows in ([5, 900, 3, 5, 1499], range(1, 600, 3)):
        flat, decoded = (corpus[0][name].subset(rows).pack(300) for name in ("megatron", "parquet"))
        assert pieces_of(whole(flat)) == pieces_of(whole(decoded))


def test_a_chain_of_zstd_is_decoded_once(tmp_path):
    tokens = np.random.default_rng(0).integers(0, 50000, (3000, 1100))
    path = write_jsonl(
        tmp_path / "a.jsonl.zst", ({"input_ids": t} for t in tokens.tolist()), "zstd"
    )
    packed = rm.open(path).pack(1000)
    assert len(packed.chunks) >= 5
    before = bytes_read()
    assert tokens_in(packed.batches(64, shuffle=True, window="8MiB")).sum() == tokens.sum()
    assert bytes_read() - before < 1.5 * path.stat().st_size


def sparse_corpus(prefix, lengths):
    with open(f"{prefix}.idx", "wb") as index, open(f"{prefix}.bin", "wb") as tokens:
        index.write(megatron_index(lengths, "int32"))
        tokens.truncate(4 * int(np.sum(lengths)))
    return rm.open(prefix)


@pytest.mark.parametrize(("method", "least"), [("concat", 0.995), ("best_fit", 0.99)])
def test_rows_are_nearly_full_and_a_rank_reads_its_share(tmp_path, method, least):
    lengths = np.random.default_rng(0).lognormal(6, 1, 40_000).astype(int) + 1
    packed = sparse_corpus(tmp_path / "a", lengths).pack(4096, method=method)
    assert least <= lengths.sum() / (4096 * len(packed)) <= 1
    before = bytes_read()
    for _ in packed.batches(8, shuffle=True, rank=1, world_size=4, window="8MiB"):
        pass
    assert 0.24 < (bytes_read() - before) / (4 * lengths.sum()) < 0.35


@pytest.mark.parametrize("method", ["concat", "best_fit"])
def test_one_huge_document_is_read_in_parts(tmp_path, method):
    with open(tmp_path / "train.bin", "wb") as flat:
        flat.seek(2 * 2**33)
        flat.write(joined([[7, 8, 9]], "uint16").tobytes())
    data = rm.open(tmp_path / "train.bin", options={"dtype": "uint16"})
    packed = data.pack(2**16, method=method)
    assert (len(data), len(packed)) == (1, 2**17 + 1)
    assert pieces_of(packed.take([-1])) == [[[7, 8, 9]]]
    with pytest.raises(rm.Error, match=r"past the limit.*pack\(\)"):
        data[0]


def test_the_results_of_map_with_several_columns(tmp_path):
    def tokenize(batch):
        ids = [list(text.encode()) for text in batch["text"]]
        return {
            "input_ids": ids,
            "labels": [[-100, *row[1:]] for row in ids],
            "loss_mask": [[token > 98 for token in row] for row in ids],
        }

    path = write_jsonl(tmp_path / "a.jsonl", [{"text": t} for t in ("abc", "de", "f")])
    mapped = rm.open(path).map(tokenize, cache=tmp_path / "cache")
    ends = {"input_ids": 1, "labels": 1}
    columns = ["input_ids", "labels", "loss_mask"]
    packed = mapped.pack(6, columns, "best_fit", pad={"labels": -100}, separator=ends)
    assert packed.schema.names == [*columns, "position_ids", "segment_ids"]
    batch = whole(packed)
    assert batch["input_ids"].tolist() == [[97, 98, 99, 1, 102, 1], [100, 101, 1, 0, 0, 0]]
    assert batch["labels"].tolist() == [[-100, 98, 99, 1, -100, 1], [-100, 101, 1] + [-100] * 3]
    assert batch["loss_mask"].tolist() == [[0, 0, 1, 0, 1, 0], [1, 1, 0, 0, 0, 0]]


def test_fixed_and_absent_lists(tmp_path):
    fixed = rm.open(write_tfrecord(tmp_path / "a", [{"x": [1, 2]}, {"x": [3, 4]}]))
    assert pieces_of(whole(fixed.pack(3, "x")), "x") == [[[1, 2], [3]], [[4]]]
    absent = rm.open(write_parquet(tmp_path / "b", [[1], None, [2]]))
    assert pieces_of(whole(absent.pack(3))) == [[[1], [2]]]


def test_a_damaged_document_becomes_padding(tmp_path):
    documents = [[1, 2], [3, 0x5A5A5A5A, 5], [6, 7, 8]]
    path = write_parquet(tmp_path / "a.parquet", documents, group=1)
    sound = rm.open(path).pack(6)
    state = sound.batches(1).state_dict()
    path.write_bytes(path.read_bytes().replace(b"\3\0\0\0ZZZZ", b"\3\0\0\0ZZZ!", 1))

    with pytest.raises(rm.Error, match=r"a\.parquet: byte \d+.*checksum"):
        list(rm.open(path).pack(6).batches(1))
    packed = rm.open(path, on_error="skip").pack(6, pad=-1)
    loader = packed.batches(2)
    loader.load_state_dict(state | {"options": loader.state_dict()["options"]})
    with pytest.warns(rm.DataWarning, match="checksum"):
        (batch,) = loader
    assert batch["input_ids"].tolist() == [[1, 2, -1, -1, -1, 6], [7, 8, -1, -1, -1, -1]]
    assert batch["segment_ids"].tolist() == [[1, 1, 0, 0, 0, 2], [1, 1, 0, 0, 0, 0]]
    assert len(packed.skipped) == 1

    # With no plan from before the damage its length is unknown, so it gets no place.
    with pytest.warns(rm.DataWarning, match="checksum"):
        assert pieces_of(whole(rm.open(path, on_error="skip").pack(5))) == [[[1, 2], [6, 7, 8]]]
    with pytest.raises(rm.Error, match="checksum"):
        rm.open(path).pack(5)


def test_the_plan_is_kept_with_the_index(tmp_path):
    documents = numbered([1000] * 500)
    other = pa.array([d[:3] for d in documents], pa.list_(pa.int32()))
    path = write_parquet(tmp_path / "a.parquet", documents, group=10, other=other)

    def planned(**options):
        data, before = rm.open(path, **options), bytes_read()
        return len(data.pack(1000)), bytes_read() - before > 1_000_000

    index = tmp_path / "index"
    assert [planned(index=index), planned(index=index)] == [(500, True), (500, False)]
    assert [name.split(".")[0] for name in os.listdir(index)] == ["packing"]
    assert [planned(index=False), planned(index=False)] == [(500, True)] * 2
    assert planned(index=index, features={"input_ids": rm.Feature(key="other")})[0] == 2


def test_weights_count_tokens_in_any_format_and_width(tmp_path):
    short = rm.open(write_megatron(tmp_path / "a", [[1] * 3] * 2000, "uint16"))
    long = rm.open(write_jsonl(tmp_path / "b.jsonl", [{"input_ids": [70000] * 900}] * 10))
    mixed = rm.mix([short.pack(60), long.pack(60)], weights=[3, 1], total=80)
    tokens = tokens_in(mixed.batches(8, shuffle=True))
    assert ((tokens == 1).sum(), (tokens == 70000).sum()) == (3600, 1200)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"length": 0}, "length must be at least 1"),
        ({"overlap": 4}, "overlap must be from 0 to 3"),
        ({"overlap": 1, "method": "best_fit"}, 'needs method="concat"'),
        ({"long": "drop"}, 'needs method="best_fit"'),
        ({"long": "raise", "method": "best_fit"}, "record 1: this document has 5 tokens"),
        ({"method": "first_fit"}, "must be one of"),
        ({"columns": []}, "no columns"),
        ({"columns": "text"}, r"lists of numbers.*map\(\)"),
        ({"columns": "tokens"}, "tokens.*input_ids"),
        (
            {"columns": ["input_ids", "short"]},
            "record 1: 'input_ids' has 5 items but 'short' has 1",
        ),
        ({"columns": "holes"}, "record 1: 'holes' holds a null"),
        ({"columns": "segment_ids"}, "makes the column 'segment_ids' itself"),
        ({"pad": {"labels": -100}}, "`pad` names the column 'labels'"),
        ({"pad": 0.5}, "pad 0.5 does not fit"),
        ({"pad": "0"}, "pad is a number"),
        ({"separator": 2**31}, "separator 2147483648 does not fit.*int32"),
    ],
)
def test_wrong_calls_say_what_to_write(tmp_path, arguments, advice):
    more = {"text": ["a", "b"], "short": [[1], [2]], "holes": [[1], [2, None]]}
    path = write_parquet(tmp_path / "a", [[1], [2] * 5], segment_ids=[[1], [1]], **more)
    with pytest.raises(rm.Error, match=advice):
        rm.open(path).pack(**{"length": 4} | arguments)
