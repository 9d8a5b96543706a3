"""Passes over columns: statistics, and filters by a function."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import recordmill as rm
from helpers import command, open_records, write_ids
from tfds_files import write_robot

FRACTIONS = {"q01": 0.01, "q25": 0.25, "q50": 0.5, "q75": 0.75, "q99": 0.99}


def written(path, **columns):
    with rm.Writer(path) as writer:
        writer.write_batch(columns)
    return rm.open(path)


def assert_figures(figures, values):
    values = np.asarray(values, float)
    wanted = {name: getattr(values, name)(axis=0) for name in ("mean", "std", "min", "max")}
    wanted |= {name: np.quantile(values, q, axis=0) for name, q in FRACTIONS.items()}
    assert figures["count"] == len(values)
    for name, value in wanted.items():
        assert np.shape(figures[name]) == value.shape
        np.testing.assert_allclose(figures[name], value, rtol=1e-7, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("seed", range(6))
def test_small_columns_are_exact_along_the_last_axis(tmp_path, seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(1, 500))
    columns = {
        "flag": rng.random(rows) < 0.3,
        "far": 1e6 + rng.standard_normal(rows),
        "grid": rng.integers(-9, 9, (rows, 2, 3), np.int8),
        "steps": [rng.random((n % 5, 4), np.float32) for n in range(1, rows + 1)],
        "list": [rng.integers(0, 99, n % 3) for n in range(1, rows + 1)],
        "text": ["a"] * rows,
    }
    found = written(tmp_path / "a.parquet", **columns).statistics()
    assert list(found) == ["flag", "far", "grid", "steps", "list"]
    assert_figures(found["flag"], columns["flag"])
    assert_figures(found["far"], columns["far"])
    assert_figures(found["grid"], columns["grid"].reshape(-1, 3))
    assert_figures(found["steps"], np.concatenate(columns["steps"]))
    assert_figures(found["list"], np.concatenate(columns["list"]))


def test_quantiles_of_long_columns_are_close_in_rank(tmp_path):
    rng, rows = np.random.default_rng(0), 300_001
    columns = {"skewed": rng.lognormal(0, 3, rows), "sorted": np.arange(rows)}
    ds = written(tmp_path / "a.parquet", **columns)
    found = ds.statistics(list(columns), quantiles=[0, 0.001, 0.5, 0.999, 1])
    for name, values in columns.items():
        for label, fraction in {"q0.1": 0.001, "q50": 0.5, "q99.9": 0.999}.items():
            assert abs((values < found[name][label]).mean() - fraction) < 3e-4
        assert (found[name]["q00"], found[name]["q100"]) == (values.min(), values.max())
        assert found[name]["std"] == pytest.approx(values.std())


def test_memory_does_not_follow_the_length(tmp_path):
    written(tmp_path / "a.parquet", x=np.random.default_rng(0).random(250_000))
    program = """
import re, sys, recordmill as rm
for copies in (24, 72):
    assert rm.open(sys.argv[1:] * copies).statistics()["x"]["count"] == 250_000 * copies
    print(re.findall(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[0])
"""
    call = [sys.executable, "-c", program, tmp_path / "a.parquet"]
    short, long = map(int, subprocess.check_output(call).split())
    assert (long - short) * 1024 < 48 * 250_000 * 8 / 2


def test_absent_and_infinite_values_are_left_out(tmp_path):
    pairs = pa.array([[1, np.nan], None, [3, 5], [None, np.inf]], pa.list_(pa.float64(), 2))
    table = pa.table({"x": [1.0, None, np.nan, 3.0], "pair": pairs})
    pq.write_table(table, tmp_path / "a.parquet")
    ds = rm.open(tmp_path / "a.parquet")
    found = ds.statistics()
    assert_figures(found["x"], [1, 3])
    assert found["x"]["not_finite"] == 1
    assert (found["pair"]["count"], found["pair"]["mean"].tolist()) == (2, [2, 5])
    assert found["pair"]["not_finite"].tolist() == [0, 2]
    nothing = ds[:0].statistics("x")["x"]
    assert nothing["count"] == 0 and np.isnan([nothing["mean"], nothing["q50"]]).all()


def test_episodes_and_their_steps_agree(tmp_path):
    episodes = rm.open(write_robot(tmp_path), split="train")
    assert list(episodes.statistics()) == ["episode_id", "steps/action", "steps/is_first"]
    actions = episodes.take(range(10))["steps/action"].values
    for data in (episodes, episodes.unnest("steps")):
        assert_figures(data.statistics(["steps/action"])["steps/action"], actions)


def test_wrong_statistics(tmp_path):
    ds = open_records(tmp_path / "a", [{"x": 1, "name": b"a"}])
    with pytest.raises(ValueError, match="'name' holds bytes"):
        ds.statistics(["name"])
    with pytest.raises(ValueError, match="from 0 to 1, not 99"):
        ds.statistics(quantiles=[99])


def test_info_prints_them(tmp_path):
    rows = [{"x\x1b": float(i), "pair": [i, -i], "name": b"a"} for i in range(5)]
    found = open_records(tmp_path / "a", rows).statistics()
    printed = json.loads(command("info", "--statistics", "--json", tmp_path / "a").stdout)
    assert printed["statistics"] == {
        name: {label: np.asarray(value).tolist() for label, value in figures.items()}
        for name, figures in found.items()
    }
    text = command("info", "--statistics", tmp_path / "a").stdout
    assert "\x1b" not in text
    assert "pair[1] 5 -2 1.41421 -4 -3.96 -3 -2 -1 -0.04 0 0" in " ".join(text.split())


@pytest.fixture
def numbered(tmp_path):
    return rm.open(write_ids(tmp_path / "ids", [30, 20], words=lambda i: [1] * (i % 4)))


def test_a_function_filters_as_an_expression_does(numbered):
    seen = set()

    def keep(batch):
        seen.update(batch)
        return batch["id"] > 24

    kept, twin = numbered.filter(keep, columns=["id"]), numbered.filter(pc.field("id") > 24)
    assert seen == {"id"} and pa.table(kept) == pa.table(twin)
    assert kept.batches(4).state_dict() == twin.batches(4).state_dict()


def test_a_filter_by_a_lambda_pickles(numbered):
    kept = pickle.loads(pickle.dumps(numbered.filter(lambda batch: batch["words"].lengths == 3)))
    assert [row["id"] for row in kept] == list(range(3, 50, 4))


def test_a_filter_leaves_out_rows_without_an_answer(tmp_path):
    ds = open_records(tmp_path / "a", [{"x": 0}, {}, {"x": 9}])
    assert len(ds.filter(lambda batch: batch["x"] < 5)) == 1


@pytest.mark.parametrize("result", [lambda b: b["id"], lambda b: True, lambda b: (b["id"] > 0)[1:]])
def test_a_filter_must_give_a_mask(numbered, result):
    with pytest.raises(ValueError, match="one boolean per row"):
        numbered.filter(result)


def test_a_filter_that_reads_another_column_hears_which_it_has(numbered):
    with pytest.raises(KeyError, match=r"has the columns: \['id'\]"):
        numbered.filter(lambda batch: batch["words"], columns=["id"])
