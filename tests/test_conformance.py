"""What every format promises, run over each entry of samples.SAMPLES."""

import itertools
import json
import pickle

import numpy as np
import pyarrow as pa
import pytest

import recordmill as rm
from helpers import command
from samples import SAMPLES, SHARDS

COUNT = SHARDS[-1].stop
pytestmark = pytest.mark.filterwarnings("ignore:.*chunks")


class Written:
    def __init__(self, sample, folder):
        self.sample = sample
        self.source = sample.write(folder, SHARDS)
        self.data = rm.open(self.source, **sample.arguments)
        self.rows = [sample.row(number) for number in range(COUNT)]

    def numbers(self, batch):
        """Which rows an Arrow batch holds. Each must be right in every column."""
        # A stream of several captures adds `_run`, which test_watching.py checks.
        rows = batch.drop_columns(["_run"] if "_run" in batch.schema.names else []).to_pylist()
        numbers = [int(row[self.sample.number]) for row in rows]
        assert rows == [self.rows[number] for number in numbers]
        return numbers

    def steps(self, batches):
        return [self.numbers(batch) for batch in batches]

    def loader(self, batch_size=16, **options):
        return self.data.batches(batch_size, output="arrow", **options)


@pytest.fixture(scope="module", params=SAMPLES)
def files(request, tmp_path_factory):
    return Written(SAMPLES[request.param], tmp_path_factory.mktemp("sample"))


def flat(steps):
    return list(itertools.chain.from_iterable(steps))


def test_every_format_has_a_sample(tmp_path):
    (tmp_path / "any").write_bytes(b"?")
    with pytest.raises(rm.Error) as error:
        rm.open(tmp_path / "any", format="?")
    assert set(str(error.value).rpartition(": ")[2].split(", ")) == {
        s.format for s in SAMPLES.values()
    }


def test_the_format_is_told_by_content(files, tmp_path):
    with open(files.data.locate(0).file, "rb") as shard:
        (tmp_path / "nameless").write_bytes(shard.read())
    assert rm.detect(tmp_path / "nameless") == files.sample.format


def test_rows_come_by_number_in_any_order(files):
    data = files.data
    assert len(data) == COUNT
    assert files.numbers(pa.table(data)) == list(range(COUNT))
    picks = [COUNT - 1, 0, 100, 100, *np.random.default_rng(7).permutation(COUNT)[:20].tolist()]
    assert files.numbers(pa.table(data.subset(picks))) == picks
    assert files.numbers(pa.table(data[95:105])) == list(range(95, 105))
    batch = data.take(picks)
    assert list(batch) == data.schema.names
    assert [data[i][files.sample.number] for i in picks] == picks
    assert batch[files.sample.number].tolist() == picks
    assert data[-1][files.sample.number] == COUNT - 1
    with pytest.raises(IndexError):
        data[COUNT]


def test_each_column_can_be_read_alone(files):
    for name in files.data.schema.names:
        assert pa.table(files.data.select([name]))[name].to_pylist() == [
            r[name] for r in files.rows
        ]


def test_chunks_and_places_agree(files):
    chunks = files.data.chunks
    owners = [number for number, chunk in enumerate(chunks) for _ in range(chunk.records)]
    places = [files.data.locate(row) for row in range(COUNT)]
    assert [place.chunk for place in places] == owners
    for place in places:
        chunk = chunks[place.chunk]
        assert place.file == chunk.file
        assert (
            chunk.offset <= place.offset <= place.offset + place.size <= chunk.offset + chunk.size
        )


def test_a_cached_index_and_a_pickle_give_the_same_rows(files):
    again = rm.open(files.source, **files.sample.arguments)
    for data in (again, pickle.loads(pickle.dumps(files.data))):
        assert data.schema == files.data.schema
        assert files.numbers(pa.table(data)) == list(range(COUNT))


def test_a_shuffle_is_a_permutation_fixed_by_seed_and_epoch(files):
    loader = files.loader(shuffle=True, seed=7)
    first, second = flat(files.steps(loader)), flat(files.steps(loader))
    assert sorted(first) == sorted(second) == list(range(COUNT))
    assert sorted(first) != first != second
    assert flat(files.steps(files.loader(shuffle=True, seed=7, threads=1))) == first
    assert flat(files.steps(files.loader(shuffle=True, seed=8))) != first
    assert flat(files.steps(files.loader())) == list(range(COUNT))


@pytest.mark.parametrize("shuffle", [False, True])
def test_ranks_share_the_rows_in_equal_steps(files, shuffle):
    ranks = [files.steps(files.loader(shuffle=shuffle, rank=r, world_size=3)) for r in range(3)]
    assert len({len(steps) for steps in ranks}) == 1
    assert sorted(flat(map(flat, ranks))) == list(range(COUNT))


def test_a_resumed_epoch_goes_on_exactly(files):
    whole = files.steps(files.loader(shuffle=True, seed=7))
    for stop in (1, len(whole) - 1):
        loader, resumed = files.loader(shuffle=True, seed=7), files.loader(shuffle=True, seed=7)
        before = files.steps(itertools.islice(loader, stop))
        resumed.load_state_dict(json.loads(json.dumps(loader.state_dict())))
        assert before + files.steps(resumed) == whole


def test_a_state_resumes_on_another_world_size(files):
    loaders = [files.loader(shuffle=True, rank=rank, world_size=2) for rank in range(2)]
    seen = [flat(files.steps(itertools.islice(loader, 3))) for loader in loaders]
    for rank in range(3):
        resumed = files.loader(shuffle=True, rank=rank, world_size=3)
        resumed.load_state_dict(loaders[0].state_dict())
        seen += files.steps(resumed)
    assert sorted(flat(seen)) == list(range(COUNT))


def test_a_stream_gives_the_rows_in_file_order(files):
    stream = rm.stream(files.source, batch_size=50, output="arrow", **files.sample.arguments)
    assert flat(files.steps(stream)) == list(range(COUNT))
    assert stream.position == COUNT
    stream.reset()
    assert files.numbers(next(iter(stream)))[0] == 0


def test_keys_find_rows_and_join_any_two_formats(files, tmp_path):
    on = "_key" if "_key" in files.data.schema.names else files.sample.number
    keys = [row[on] for row in files.rows]
    if on == "_key":
        assert [files.data.find(key) for key in keys] == list(range(COUNT))
    lines = (f"{key} |twice {2 * number}\n" for number, key in reversed(list(enumerate(keys))))
    (tmp_path / "side.ctf").write_text("".join(lines))
    side = rm.open(tmp_path / "side.ctf")

    joined = pa.table(files.data.join(side, on=(on, "_key")))
    assert files.numbers(joined.select(files.data.schema.names)) == list(range(COUNT))
    assert joined["twice"].to_pylist() == list(range(0, 2 * COUNT, 2))
    rows = pa.table(side.join(files.data, on=("_key", on))).to_pylist()
    for row, expected in zip(rows, reversed(files.rows), strict=True):
        assert (row | {on: row["_key"]}).items() >= expected.items()


def test_the_command_counts_the_same(files):
    shards = sorted({chunk.file for chunk in files.data.chunks})
    if payload := files.sample.arguments.get("payload"):
        shards += ["--payload", payload]
    assert command("count", *shards).stdout.split()[0] == str(COUNT)
