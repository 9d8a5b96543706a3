"""What damage to a Parquet file costs."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordmill as rm
from helpers import command
from parquet_files import random_table, rows_of, write

pytestmark = pytest.mark.filterwarnings("ignore")

TABLE = random_table({"n": pa.int64(), "texts": pa.list_(pa.string())}, 24)
ROWS = TABLE.to_pylist()


def small_file(folder, **settings):
    fixed = {"row_group_size": 8, "write_page_checksum": True, "store_schema": False}
    return write(folder, TABLE, **fixed | settings)


def flip(path, sound, offset, bits=0xFF):
    path.write_bytes(sound[:offset] + bytes([sound[offset] ^ bits]) + sound[offset + 1 :])


@pytest.mark.parametrize(
    "settings",
    [{}, {"data_page_version": "2.0", "compression": "none", "use_dictionary": ["texts"]}],
    ids=["version 1", "version 2"],
)
def test_a_flipped_byte_costs_its_row_group_or_nothing(tmp_path, settings):
    path = small_file(tmp_path, write_statistics=False, **settings)
    sound, chunk, losses = path.read_bytes(), rm.open(path).chunks[1], 0
    for offset in range(chunk.offset, chunk.offset + chunk.size):
        flip(path, sound, offset, 1 << offset % 8)
        data = rm.open(path, on_error="skip")
        rows = rows_of(data)
        assert rows == (ROWS[:8] + ROWS[16:] if data.skipped else ROWS), offset
        for loss in data.skipped:
            assert (loss.offset, loss.size, loss.records_lost) == (chunk.offset, chunk.size, 8)
            losses += 1
    assert losses > 0.9 * chunk.size


def test_a_flipped_byte_in_the_footer_is_an_error_or_leaves_valid_columns(tmp_path):
    path = small_file(tmp_path)
    sound, errors = path.read_bytes(), 0
    for offset in range(len(sound) - pq.read_metadata(path).serialized_size - 8, len(sound), 3):
        flip(path, sound, offset, 1 << offset % 8)
        try:
            data = rm.open(path)
            data.take(range(len(data)), output="arrow").validate(full=True)
        except rm.Error as error:
            assert error.path == str(path)
            errors += 1
    assert errors > 50


def test_a_damaged_page_index_never_gives_another_row(tmp_path):
    settings = {"data_page_size": 1, "write_batch_size": 4, "write_page_index": True}
    path = write(tmp_path, {"n": range(64)}, use_dictionary=False, **settings)
    sound = path.read_bytes()
    footer = len(sound) - pq.read_metadata(path).serialized_size - 8
    for offset in range(footer - 150, footer):
        flip(path, sound, offset, 2)
        data = rm.open(path)
        assert [data[row]["n"] for row in range(0, 64, 7)] == [*range(0, 64, 7)]


def test_a_cut_file_is_lost_whole_and_the_others_survive(tmp_path):
    path = small_file(tmp_path)
    sound = path.read_bytes()
    other = write(tmp_path, TABLE, "other.parquet")
    for size in [5, 11, 12, len(sound) // 2, len(sound) - 1]:
        path.write_bytes(sound[:size])
        with pytest.raises(rm.Error, match="cut short") as caught:
            rm.open(path)
        assert (caught.value.kind, caught.value.path) == ("truncated", str(path))
        data = rm.open([path, other], on_error="skip")
        assert rows_of(data) == ROWS
        assert [loss.size for loss in data.skipped] == [size]


def test_a_file_that_is_replaced_gives_an_error(tmp_path):
    data = rm.open(write(tmp_path, {"n": [1, 2, 3]}))
    write(tmp_path, {"n": [1, 3, 2]})
    with pytest.raises(rm.Error) as caught:
        data[1]
    assert caught.value.kind == "changed"


def test_limits_are_refused_by_name(tmp_path, monkeypatch):
    path = write(tmp_path, {"deep": [[[[[1]]]]], "n": [1], "text": ["x" * 100_000]})
    for variable in ["NESTING", "COLUMNS", "RECORD_BYTES"]:
        with monkeypatch.context() as patch:
            patch.setenv(f"RECORDMILL_MAX_{variable}", "50000" if "BYTES" in variable else "2")
            with pytest.raises(rm.Error, match=f"RECORDMILL_MAX_{variable}") as caught:
                rm.open(path)[0]
            assert (caught.value.kind, caught.value.path) == ("limit", str(path))


@pytest.mark.parametrize(
    "settings",
    [{}, {"write_page_index": True}, {"bloom_filter_options": {"n": {"ndv": 100, "fpp": 0.1}}}],
)
def test_files_laid_end_to_end_do_not_pass_for_the_first(tmp_path, settings):
    path = small_file(tmp_path, **settings)
    one = path.read_bytes()
    path.write_bytes(one * 3)
    with pytest.raises(rm.Error, match=f"end to end.*the last at byte {2 * len(one)}$"):
        rm.open(path)


def test_a_value_may_look_like_the_joint_of_two_files(tmp_path):
    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    values = ["PAR1PAR1", "a", "b" * 1000]
    path = write(tmp_path, {"text": values}, row_group_size=1, write_page_checksum=True, **plain)
    flip(path, path.read_bytes(), path.read_bytes().index(b"bbbb"))
    assert command("recover", path, "-o", tmp_path / "b.parquet").returncode == 3
    assert rm.open(tmp_path / "b.parquet").take([0, 1])["text"] == values[:2]


def test_token_batches_resume_exactly_after_new_damage_or_refuse(tmp_path):
    columns = {"id": range(20_000), "tokens": [[0] * (1 + n % 9) for n in range(20_000)]}
    path = write(tmp_path, columns, row_group_size=1000, write_page_checksum=True)
    options = {"max_tokens": 5000, "length": "tokens"}
    loader, states, seen = rm.open(path).batches(**options), [], []
    for batch in loader:
        seen += batch["id"].tolist()
        states.append((loader.state_dict(), len(seen)))
    chunk = rm.open(path).chunks[5]
    flip(path, path.read_bytes(), chunk.offset + chunk.size - 1)

    refused = 0
    for state, count in states[:-1]:
        loader = rm.open(path, on_error="skip").batches(**options)
        try:
            loader.load_state_dict(state)
        except rm.Error as error:
            assert "lengths have changed" in str(error)
            refused += 1
            continue
        rest = [number for batch in loader for number in batch["id"].tolist()]
        assert sorted(rest) == sorted(set(seen[count:]) - set(range(5000, 6000)))
    assert 0 < refused < len(states) / 3  # Only those inside the pool that was hit.
