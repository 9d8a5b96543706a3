"""Mixtures of data sets whose columns differ."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import recordmill as rm
from helpers import open_records


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets")
    wide = [{"id": i, "arm": [float(i)] * 3, "words": [i] * (1 + i % 3)} for i in range(50)]
    narrow = [
        {"id": i, "move": [float(i)] * 2, "note": b"n", "words": [i] * (1 + i % 4)}
        for i in range(100, 130)
    ]
    return [open_records(folder / "wide", wide), open_records(folder / "narrow", narrow)]


def from_wide(batch, rng):
    noise = rng.random(len(batch["id"]))
    return {"id": batch["id"], "action": batch["arm"], "words": batch["words"], "noise": noise}


def from_narrow(batch, rng):
    action, noise = np.pad(batch["move"], [(0, 0), (0, 1)]), rng.random(len(batch["id"]))
    return {"action": action, "id": batch["id"], "words": batch["words"], "noise": noise}


def mixed(sets):
    return rm.mix(sets, weights=[1, 2], total=120, transforms=[from_wide, from_narrow])


def column(batches, name):
    return [batch[name].tolist() for batch in batches]


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 1},
        {"batch_size": 16, "shuffle": True, "seed": 3},
        {
            "batch_size": 7,
            "shuffle": True,
            "rank": 1,
            "world_size": 3,
            "window": "all",
            "last": "pad",
        },
        {"max_tokens": 12, "length": "words", "shuffle": True},
    ],
)
def test_order_and_states_are_those_of_the_plain_mixture(sets, options):
    plain = rm.mix([ds.select(["id", "words"]) for ds in sets], weights=[1, 2], total=120)
    loader, twin = mixed(sets).batches(**options), plain.batches(**options)
    for _ in range(2):
        for batch, wanted in zip(loader, twin, strict=True):
            assert {name: batch[name].tolist() for name in wanted} == {
                name: values.tolist() for name, values in wanted.items()
            }
            last = np.where(batch["_source"] == 0, batch["id"], 0)
            np.testing.assert_array_equal(batch["action"].T, [batch["id"], batch["id"], last])
            assert loader.state_dict() == twin.state_dict()


def test_draws_survive_resume_threads_workers_and_pickling(sets):
    loader = mixed(sets).batches(8, shuffle=True, threads=1)
    steps = iter(loader)
    first = [next(steps) for _ in range(4)]
    state, copy = loader.state_dict(), pickle.loads(pickle.dumps(loader))
    rest = column(steps, "noise")
    assert len({*np.ravel(rest), *np.ravel(column(first, "noise"))}) == 120
    assert column(copy, "noise") == rest
    for options in ({"threads": 4}, {"workers": 2}):
        other = mixed(sets).batches(8, shuffle=True, **options)
        other.load_state_dict(state)
        assert column(other, "noise") == rest


def test_the_options_of_a_loader_apply_to_the_joined_batch(sets):
    mixture = mixed(sets)
    assert mixture.schema.names == ["action", "id", "noise", "words", "_source"]
    assert mixture.schema.field("action").type == pa.list_(pa.float32(), 3)
    assert mixture.batches(4, last="pad").schema.names[-2:] == ["_source", "_valid"]
    assert {batch.schema for batch in mixture.batches(1, output="arrow")} == {mixture.schema}
    batch = next(iter(mixture.batches(9, padded=-1, output="torch")))
    assert batch["words"].shape == batch["words_mask"].shape == (9, 4)
    assert (batch["words"][:, 0] == batch["id"]).all() and batch["action"].is_floating_point()
    sizes = mixture.batches(50, transform=lambda batch, rng: batch["action"].shape)
    assert list(sizes) == [(50, 3), (50, 3), (20, 3)]


def test_every_kind_of_column_is_joined_row_by_row(sets):
    def kinds(batch, rng):
        ids = batch["id"].tolist()
        counts = np.arange(len(ids) + 1)
        return {
            "id": batch["id"],
            "text": [f"row {i}" for i in ids],
            "name": np.array([str(i) for i in ids]),
            "masked": np.ma.masked_where(batch["id"] % 2 == 0, batch["id"]),
            "nested": rm.Ragged([None if i % 5 == 0 else [[i], [i, i]] for i in ids]),
            "sparse": rm.Sparse(batch["id"], np.ones(len(ids)), counts, counts, 200),
        }

    (batch,) = rm.mix(sets, transforms=[kinds, kinds]).batches(80, shuffle=True)
    ids = batch["id"].tolist()
    assert batch["text"] == [f"row {i}" for i in ids] and batch["name"] == [*map(str, ids)]
    assert batch["masked"].tolist() == [i if i % 2 else None for i in ids]
    assert batch["nested"].tolist() == [None if i % 5 == 0 else [[i], [i, i]] for i in ids]
    assert batch["sparse"].dense().argmax(axis=1).tolist() == ids


def test_none_leaves_a_set_as_it_is_and_fill_comes_first(tmp_path):
    one = open_records(tmp_path / "a", [{"x": 1}, {}])
    other = open_records(tmp_path / "b", [{"y": 2}, {}])
    mixture = rm.mix([one, other], transforms=[None, lambda batch, rng: {"x": 10 * batch["y"]}])
    (batch,) = mixture.batches(4, fill={"x": 7, "y": 8})
    assert sorted(batch["x"]) == [1, 7, 20, 80]


def test_skipped_rows_never_reach_a_transform(tmp_path):
    features = {"id": rm.Feature("uint8")}
    rows = [{"id": 300 if i == 2 else i} for i in range(5)]
    ds = open_records(tmp_path / "a", rows, features=features, on_error="skip")
    mixture = rm.mix([ds, ds[:2]], transforms=[lambda batch, rng: {"id": batch["id"] + 10}, None])
    with pytest.warns(rm.DataWarning):
        batches = list(mixture.batches(1))
    assert sorted(np.concatenate([batch["id"] for batch in batches])) == [0, 1, 10, 11, 13, 14]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda b: b | {"action": b["action"][:, :2]}, r"'action' is float32\[3\].* float32\[2\]"),
        (
            lambda b: b | {"id": b["id"] / 2},
            "'id' is int64 in data set 0 but float64 in data set 1",
        ),
        (lambda b: b | {"more": b["id"]}, "'more' is absent in data set 0"),
        (lambda b: b | {"id": b["id"][1:]}, "data set 1 was given .* must keep the rows"),
        (lambda b: b | {"id": 3}, "column 'id' from the transform of data set 1 is a int"),
        (lambda b: None, "must give a dict of columns, not NoneType"),
    ],
)
def test_results_that_disagree_are_named(sets, change, message):
    transforms = [from_wide, lambda batch, rng: change(from_narrow(batch, rng))]
    with pytest.raises(rm.Error, match=message):
        list(rm.mix(sets, transforms=transforms).batches(8))


def test_sources_that_never_share_a_batch_must_agree_too(sets):
    with pytest.raises(rm.Error, match="after the transforms"):
        list(rm.mix(sets, transforms=[from_wide, None]).batches(1))


def test_wrong_arguments(sets):
    with pytest.raises(ValueError, match="1 transforms for 2 data sets"):
        rm.mix(sets, transforms=[from_wide])
    with pytest.raises(TypeError, match="for each data set"):
        rm.mix(sets, transforms=from_wide)
    with pytest.raises(rm.Error, match="make them agree with `transforms`"):
        rm.mix(sets, transforms=[None, None])


def test_the_robot_example_learns_from_two_sets(shared_data):
    script = Path(__file__).parents[1] / "examples" / "robot_mixture.py"
    folders = [shared_data / "tfrecord/tfds" / name for name in ("bridge_dataset", "bridge")]
    call = [sys.executable, script, *folders, "--weights", "1", "1", "--epochs=4"]
    lines = subprocess.check_output(call, text=True).splitlines()
    assert [line.split()[-1] for line in lines[:2]] == ["7", "8"]
    losses = [float(line.split()[-1]) for line in lines[2:]]
    assert losses[-1] < 0.75 * losses[0]
