"""`padded=`, and what frameworks do to Ragged, Sparse and Bytes."""

import subprocess
import sys
import threading

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import recordmill as rm

COLUMNS = {
    "id": [0, 1, 2],
    "tokens": [[1, 2, 3], None, [4]],
    "holes": [[1.5, None], [], [2.5]],
    "nested": [[[1], [2, 3]], [], [[4]]],
    "words": [["a", "bc"], [], None],
    "name": ["x", None, "é"],
}


@pytest.fixture
def ds(tmp_path):
    pq.write_table(pa.table(COLUMNS), tmp_path / "a.parquet")
    return rm.open(tmp_path / "a.parquet")


@pytest.fixture
def sparse(tmp_path):
    (tmp_path / "a.ctf").write_text("0 |w 3:1\n0 |w 5:2 1:4\n1 |w 4:3\n")
    return rm.open(tmp_path / "a.ctf").select(["w"])


@pytest.mark.parametrize("output", ["numpy", "torch"])
def test_padded_gives_arrays_and_masks(ds, output):
    (batch,) = ds.batches(3, padded=-1, output=output, fill={"id": 0})
    assert {name: column.tolist() for name, column in batch.items()} == COLUMNS | {
        "tokens": [[1, 2, 3], [-1, -1, -1], [4, -1, -1]],
        "tokens_mask": [[1, 1, 1], [0, 0, 0], [1, 0, 0]],
        "holes": [[1.5, -1], [-1, -1], [2.5, -1]],
        "holes_mask": [[1, 0], [0, 0], [1, 0]],
        "nested": [[[1, -1], [2, 3]], [[-1, -1], [-1, -1]], [[4, -1], [-1, -1]]],
        "nested_mask": [[[1, 0], [1, 1]], [[0, 0], [0, 0]], [[1, 0], [0, 0]]],
    }
    kind, boolean = (np.ndarray, bool) if output == "numpy" else (torch.Tensor, torch.bool)
    assert type(batch["holes"]) is type(batch["holes_mask"]) is kind
    assert batch["tokens_mask"].dtype == boolean


def test_a_dict_pads_its_columns_alone_and_before_the_transform(ds):
    (batch,) = ds.batches(3, padded={"tokens": 0}, transform=lambda batch, rng: dict(batch))
    assert batch["tokens"].shape == batch["tokens_mask"].shape == (3, 3)
    assert isinstance(batch["nested"], rm.Ragged)


def test_a_named_column_gets_a_mask_even_if_its_rows_agree_in_length(tmp_path):
    with rm.Writer(tmp_path / "a.tfrecord") as writer:
        writer.write_batch({"tokens": [[1, 2], [3, 4]]})
    (batch,) = rm.open(tmp_path / "a.tfrecord").batches(2, padded={"tokens": 0})
    assert batch["tokens_mask"].tolist() == [[True, True]] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"padded": True}, "the number to pad with"),
        ({"padded": 0.5}, "does not fit column 'tokens'"),
        ({"padded": {"words": 0}}, "lists of numbers are: tokens, holes, nested"),
        ({"padded": 0, "output": "arrow"}, "needs output"),
    ],
)
def test_wrong_padding_is_refused_at_once(ds, options, message):
    with pytest.raises(rm.Error, match=message):
        ds.batches(3, **options)


def test_a_mask_never_replaces_a_column(tmp_path):
    pq.write_table(pa.table({"a": [[1]], "a_mask": [[0]]}), tmp_path / "a.parquet")
    with pytest.raises(rm.Error, match="'a_mask', which the data has already"):
        rm.open(tmp_path / "a.parquet").batches(1, padded=0)


def test_columns_are_rebuilt_from_their_rows(ds, sparse):
    for name, column in ds.take([0, 1, 2]).items():
        if name != "id":
            assert type(column)(list(column)).tolist() == COLUMNS[name]
    column = sparse.take([0, 1])["w"]
    rebuilt = rm.Sparse(list(column))
    assert (rebuilt.dense() == column.dense()).all()
    assert rebuilt.offsets.tolist() == [0, 2, 3]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.sampled_from([st.integers(-9, 9), st.text(max_size=2), st.lists(st.integers(0, 9))]).flatmap(
        lambda item: st.lists(st.none() | st.lists(item, max_size=3), max_size=4)
    )
)
def test_a_ragged_holds_the_rows_that_it_is_made_of(rows):
    ragged = rm.Ragged(rows)
    assert ragged.tolist() == rm.Ragged(list(ragged)).tolist() == rows


@pytest.mark.parametrize("output", ["numpy", "torch"])
def test_a_dataloader_passes_the_columns_on(ds, output):
    loader = ds.batches(3, output=output, fill=0)
    (batch,) = torch.utils.data.DataLoader(loader, batch_size=None)
    assert torch.equal(batch["tokens"].padded(0), torch.tensor([[1, 2, 3], [0, 0, 0], [4, 0, 0]]))
    assert batch["tokens"][1] is None
    assert batch["nested"].padded(0).shape == (3, 2, 2)
    assert batch["words"].tolist() == COLUMNS["words"]
    assert isinstance(batch["name"], rm.Bytes)


def test_torch_may_be_imported_after_the_loader_is_made(ds, tmp_path):
    script = f"""
import recordmill as rm
loader = rm.open({str(tmp_path)!r}).select(["id"]).batches(2, fill=0)
import torch
print([batch["id"].tolist() for batch in torch.utils.data.DataLoader(loader, batch_size=None)])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[[0, 1], [2]]\n"


def test_columns_work_in_a_float_type_that_numpy_lacks(ds, sparse):
    holes = ds.take([0, 2], output="torch", fill=0)["holes"].to(torch.bfloat16).padded(-1)
    assert (holes.dtype, holes.tolist()) == (torch.bfloat16, [[1.5, 0], [2.5, -1]])
    column = sparse.take([0, 1], output="torch")["w"].to(torch.bfloat16)
    assert column.dense().sum() == column.to_torch().to_dense().sum() == 10


def test_pinning_is_harmless_without_a_gpu(ds, sparse, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    (batch,) = ds.batches(3, output="torch", fill=0, pin_memory=True)
    assert batch["nested"].pin_memory().tolist() == COLUMNS["nested"]
    assert batch["name"].pin_memory() == COLUMNS["name"]
    assert sparse.take([1], output="torch")["w"].pin_memory().dense().sum() == 3


@pytest.mark.parametrize("transform", [None, lambda batch, rng: (batch, [batch["id"] + 1])])
def test_with_a_gpu_every_tensor_is_pinned_off_the_main_thread(ds, monkeypatch, transform):
    devices, copies = {}, []

    def pin(tensor):
        copies.append(tensor.clone())
        return copies[-1]

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 3)
    monkeypatch.setattr(
        torch.cuda, "set_device", lambda n: devices.update({threading.get_ident(): n})
    )
    monkeypatch.setattr(torch.Tensor, "pin_memory", pin)
    (batch,) = ds.batches(3, output="torch", fill=0, pin_memory=True, transform=transform)
    batch, more = batch if transform else (batch, [])
    for tensor in (batch["id"], batch["nested"].values.values, batch["tokens"].offsets, *more):
        assert any(tensor is copy for copy in copies)
    assert list(devices.values()) == [3]
    assert threading.get_ident() not in devices
