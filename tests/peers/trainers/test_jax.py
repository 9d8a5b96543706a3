"""Batches are pytrees."""

import subprocess
import sys

import jax
import numpy as np
import pytest

import recordmill as rm


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.ctf").write_text("0 |word 3:1 |x 1\n0 |word 5:2 |x 2\n1 |word 4:3 |x 4\n")
    return tmp_path / "a.ctf"


def test_ragged_and_sparse_columns_pass_through_jit(path):
    batch = jax.device_put(next(iter(rm.open(path).select(["word", "x"]).batches(2))))
    assert isinstance(batch["x"].values, jax.Array)
    assert batch["x"].padded(0).tolist() == [[1, 2], [4, 0]]
    same = jax.jit(lambda batch: batch)(batch)
    assert same["word"].dim == 6
    assert same["word"].dense().sum(axis=1).tolist() == [1, 2, 3]
    assert jax.jit(lambda batch: batch["x"].values.sum())(batch) == 7
    assert jax.tree.leaves(jax.tree.map(lambda _: None, batch)) == []


def test_jax_may_be_imported_after_the_batch_is_made(path):
    script = f"""
import recordmill as rm
batch = rm.open({str(path)!r}).take([0, 1])
import jax
print(jax.device_put(batch["x"]).lengths, type(jax.tree_util.__loader__).__name__)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed == "[2 1] SourceFileLoader\n"


def test_padded_batches_are_plain_arrays(path):
    (batch,) = rm.open(path).select(["x"]).batches(2, padded=0)
    total = jax.jit(lambda batch: (batch["x"] * batch["x_mask"]).sum(axis=1))(batch)
    assert np.array_equal(total, [3, 4])
