"""No ordinary use reads its data many times over in silence. The tests count bytes and calls."""

import pickle
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import recordmill as rm
from costs import bytes_read, drain, reads
from helpers import ids, write_ids

pytestmark = pytest.mark.filterwarnings("error::recordmill.DataWarning")
ROWS = 20_000
SHUFFLED = np.random.default_rng(0).permutation(ROWS)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """20 MB in five chunks of gzip, and a table with the same ids."""
    folder = tmp_path_factory.mktemp("cliffs")
    noise = np.zeros((ROWS, 256), "f4")
    noise[:, :32] = np.random.default_rng(0).random((ROWS, 32))
    with rm.Writer(folder / "a.tfrecord.gz") as writer:
        writer.write_batch({"id": np.arange(ROWS), "x": noise})
    pq.write_table(pa.table({"id": np.arange(ROWS), "y": -np.arange(ROWS)}), folder / "b.parquet")
    return folder


@pytest.fixture
def data(folder):
    return rm.open(folder / "a.tfrecord.gz")


@pytest.fixture
def right(folder):
    return rm.open(folder / "b.parquet")


@pytest.fixture
def passes(folder):
    """How many times over a piece of work reads the gzip file."""
    return lambda work: bytes_read(work) / (folder / "a.tfrecord.gz").stat().st_size


def test_filter_and_join_read_a_permuted_subset_once(data, right, passes):
    permuted, views = data.subset(SHUFFLED), []
    assert passes(lambda: views.append(permuted.filter(pc.field("id") > 5))) < 1.5
    assert passes(lambda: views.append(permuted.join(right, on="id"))) < 1.5
    assert passes(lambda: permuted.random_split([0.5, 0.5], by="id")) < 3
    assert views[0].take(range(99))["id"].tolist() == SHUFFLED[SHUFFLED > 5][:99].tolist()
    assert views[1].take(range(99))["y"].tolist() == (-SHUFFLED[:99]).tolist()


@pytest.mark.parametrize("shuffle", [True, False])
def test_views_cost_the_same_in_whichever_order_they_are_stacked(data, right, passes, shuffle):
    stacks = [
        data.join(right, on="id").subset(SHUFFLED).with_row_numbers(),
        data.subset(SHUFFLED).join(right, on="id").with_row_numbers(),
        data.subset(SHUFFLED).with_row_numbers().join(right, on="id")[:ROWS],
    ]
    for view in stacks:
        batches = []
        loader = view.batches(64, shuffle=shuffle)
        assert passes(lambda: batches.extend(loader)) < (1.5 if shuffle else 4)  # noqa: B023
        numbers, found, matched = (np.array(ids(batches, name)) for name in ("_row", "id", "y"))
        assert np.array_equal(np.sort(numbers), np.arange(ROWS))
        assert np.array_equal(found, SHUFFLED[numbers]) and np.array_equal(matched, -found)


def test_selecting_a_member_of_a_join_keeps_the_order_and_the_cost(data, passes, tmp_path):
    nested = pa.StructArray.from_arrays([pa.array(-np.arange(ROWS))], ["y"])
    pq.write_table(pa.table({"id": np.arange(ROWS), "s": nested}), tmp_path / "nested.parquet")
    view = data.subset(SHUFFLED).join(rm.open(tmp_path / "nested.parquet"), on="id")
    batches = []
    loader = view.select(["id", "s/y"]).batches(64, shuffle=True)
    assert passes(lambda: batches.extend(loader)) < 1.5
    assert ids(batches) == ids(view.batches(64, shuffle=True))
    assert ids(batches, "s/y") == [-number for number in ids(batches)]


def test_mapping_a_permuted_subset_warns_when_it_computes(right, tmp_path):
    def double(batch):
        return {"twice": 2 * batch["id"]}

    with pytest.warns(rm.DataWarning, match=r"Call map\(\) first") as caught:
        right.subset(SHUFFLED).map(double, tmp_path / "permuted")
    assert len(caught) == 1
    for view, cache in [
        (right.subset(SHUFFLED), "permuted"),
        (right.subset(np.sort(SHUFFLED[:15_000])), "ascending"),
        (right.subset(SHUFFLED[:100]), "small"),
    ]:
        batch = view.map(double, tmp_path / cache).take(range(100))  # A warning would raise.
        assert np.array_equal(batch["twice"], 2 * batch["id"])


def test_forty_sources_on_eight_ranks_of_a_machine_are_read_once(data, passes, monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "8")
    loader = rm.mix([data.select(["id"])] * 40, total=40_000).batches(256, shuffle=True)
    # Each source has a window of two or three of its five chunks, and reads the next ahead.
    assert passes(lambda: drain(loader)) < 40


def test_a_window_that_does_not_fit_is_read_in_bulk_with_one_warning(data, passes):
    loader, got = data.batches(16, shuffle=True, window="all", memory="16MiB"), []
    with pytest.warns(rm.DataWarning, match="raise `memory`"):
        assert passes(lambda: got.extend(loader)) < 12  # One step at a time would take 1,250.
    assert ids(got) == ids(data.batches(16, shuffle=True, window="all"))
    next(iter(loader))


def test_a_full_shuffle_of_tiny_records_takes_less_than_a_read_each(tmp_path):
    with rm.Writer(tmp_path / "a.tfrecord") as writer:
        writer.write_batch({"id": np.arange(400_000)})
    data, got = rm.open(tmp_path / "a.tfrecord"), []
    loader = data.batches(256, shuffle=True, window="all", memory="8MiB")
    assert reads(lambda: got.extend(batch["id"] for batch in loader))[1] < len(data) / 10
    held = [batch["id"] for batch in data.batches(256, shuffle=True, window="all")]
    assert np.array_equal(np.concatenate(got), np.concatenate(held))


@pytest.mark.parametrize(
    "options", [{}, {"on_error": "skip"}, {"on_error": "skip", "max_errors": 1}], ids=str
)
@pytest.mark.parametrize("last", ["keep", "pad"])
def test_reading_in_bulk_meets_damage_at_the_same_steps(tmp_path, options, last):
    write_ids(
        tmp_path, [150] * 20, n=lambda i: 300 if i % 1000 == 777 else 1, x=lambda i: bytes(99)
    )

    def epoch(memory):
        data = rm.open(
            tmp_path, features={"id": rm.Feature("int64"), "n": rm.Feature("int8")}, **options
        )
        loader, steps = data.batches(7, shuffle=True, window="all", memory=memory, last=last), []
        try:
            with warnings.catch_warnings(action="ignore"):
                steps.extend((ids([batch]), len(loader.skipped)) for batch in loader)
        except rm.Error as error:
            steps.append(str(error))
        return steps

    assert epoch("300KiB") == epoch(None)


def test_a_join_that_decodes_a_page_per_row_warns(tmp_path):
    keys = np.random.default_rng(0).permutation(140_000)
    blobs = pa.FixedSizeBinaryArray.from_buffers(
        pa.binary(1024), len(keys), [None, pa.py_buffer(bytes(1024 * len(keys)))]
    )
    with rm.Writer(tmp_path / "left.tfrecord") as writer:
        writer.write_batch({"id": np.arange(2000)})
    for name, order in (("sorted.parquet", np.sort(keys)), ("shuffled.parquet", keys)):
        pq.write_table(pa.table({"id": order, "y": blobs}), tmp_path / name, use_dictionary=False)
    left = rm.open(tmp_path / "left.tfrecord")
    left.join(rm.open(tmp_path / "sorted.parquet"), on="id")
    with pytest.warns(rm.DataWarning, match="whole chunks or pages.*left side's order"):
        left.join(rm.open(tmp_path / "shuffled.parquet"), on="id")


@pytest.mark.parametrize("rows_per_call", [1, 64])
def test_a_random_sampler_decodes_parquet_that_fits_in_memory_a_few_times(tmp_path, rows_per_call):
    values = np.random.default_rng(0).random(6_000_000)
    pq.write_table(pa.table({"x": values}), tmp_path / "a.parquet", use_dictionary=False)
    data = rm.open(tmp_path / "a.parquet")
    calls = np.random.default_rng(1).integers(
        0, len(values), (12_800 // rows_per_call, rows_per_call)
    )
    got = []
    # A page for each row would come to 40 times the file.
    assert bytes_read(lambda: got.extend(map(data.__getitems__, calls))) < 5 * values.nbytes
    assert [row["x"] for rows in got for row in rows] == values[calls.ravel()].tolist()


def test_unpickling_does_not_filter_or_join_again(data, right, passes):
    view = data.filter(pc.field("id") > 5).join(right[10:], on="id", missing="drop")
    pickled, copies = pickle.dumps(view), []
    assert passes(lambda: copies.append(pickle.loads(pickled))) < 0.2
    assert len(copies[0]) == ROWS - 10 and copies[0][0]["y"] == -10


def write_documents(path, seed):
    lengths = np.random.default_rng(seed).integers(1, 200, 20_000)
    tokens = np.random.default_rng(0).integers(0, 50_000, lengths.sum())
    documents = pa.ListArray.from_arrays(np.r_[0, np.cumsum(lengths)].astype("i4"), tokens)
    with rm.Writer(path) as writer:
        writer.write_batch(pa.table({"id": np.arange(len(lengths)), "t": documents}))


def token_batches(path, **options):
    loader = rm.open(path, **options).batches(max_tokens=999, length="t", rank=3, world_size=8)
    batches = list(loader)
    assert len(batches) == len(loader) and all(b["t"].padded(0).size <= 999 for b in batches)
    return ids(batches)


def test_a_rank_under_a_token_budget_reads_only_its_share(tmp_path):
    path = tmp_path / "a.tfrecord"
    write_documents(path, seed=0)
    first, again = token_batches(path), []
    assert bytes_read(lambda: again.extend(token_batches(path))) < path.stat().st_size / 2
    assert again == first
    with pytest.raises(rm.Error, match=r"record \d+: 't' has length 199 here, over max_tokens=198"):
        rm.open(path).batches(max_tokens=198, length="t")


def test_stored_lengths_that_are_stale_or_damaged_are_measured_again(tmp_path):
    path, index = tmp_path / "a.parquet", tmp_path / "index"
    for seed in range(2):
        path.unlink(missing_ok=True)
        write_documents(path, seed)
        assert token_batches(path, index=index) == token_batches(path, index=False)
    stored = list(index.iterdir())
    assert len(stored) == 2
    for file in stored:
        file.write_bytes(file.read_bytes()[:100] + bytes(1000) + file.read_bytes()[1100:])
    assert token_batches(path, index=index) == token_batches(path, index=False)


def test_stored_lengths_belong_to_one_view_and_one_feature(tmp_path):
    with rm.Writer(tmp_path / "a.tfrecord") as writer:
        writer.write_batch({"one": np.ones(20_000, int), "two": np.arange(20_000) // 10_000 + 1})

    def steps(key, rows=slice(None)):
        data = rm.open(tmp_path / "a.tfrecord", features={"n": rm.Feature("int64", key=key)})
        return len(data[rows].batches(max_tokens=2, length="n"))

    assert (steps("one"), steps("two")) == (10_000, 15_000)
    assert (steps("two", slice(10_000)), steps("two", slice(10_000, None))) == (5_000, 10_000)
