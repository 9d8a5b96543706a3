"""Lightning with epochs of differing length, with several loaders, and with our batches."""

import lightning
import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.plugins.precision import FSDPPrecision
from lightning.pytorch.utilities import CombinedLoader

import recordmill as rm

RECORDS, EPOCHS = 60, 4
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def ds(tmp_path):
    ids = np.arange(RECORDS)
    frames = [np.full(1 + i * 7 % 13, i, np.float32) for i in ids]
    with rm.Writer(tmp_path / "ids.parquet", shard_size=4) as writer:
        writer.write_batch({"name": [str(i) for i in ids], "frames": frames, "id": ids})
    return rm.open(tmp_path / "ids-*")


def uneven(ds):
    """A loader that has an epoch with more steps than the one before, and one with fewer."""
    mixed = rm.mix([ds[:20], ds[20:]], weights=[1, 1], total=24)
    for seed in range(100):
        loader = mixed.batches(
            max_tokens=40, length="frames", shuffle=True, seed=seed, output="torch"
        )
        changes = np.diff([loader.steps_in(epoch) for epoch in range(EPOCHS)])
        if changes.min() < 0 < changes.max():
            return loader
    raise AssertionError("no seed gives such epochs")


def epochs_of(loader):
    return [[batch["id"].tolist() for batch in loader] for _ in range(EPOCHS)]


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(1))
        self.trained, self.validated = [], []

    def training_step(self, batch):
        parts = batch if isinstance(batch, list) else [batch]
        ids = [part and part["id"].tolist() for part in parts]
        self.trained.append(ids if isinstance(batch, list) else ids[0])
        return (self.weight - sum(ids[0] or [])).square().sum()

    def on_validation_start(self):
        self.validated.append([])

    def validation_step(self, batch):
        self.validated[-1].append(batch["id"].tolist())
        self.log("mean", batch["id"].float().mean())

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


def trainer(**settings):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    defaults = {"max_epochs": EPOCHS, "num_sanity_val_steps": 0, "accelerator": "cpu"}
    return lightning.Trainer(
        enable_checkpointing="callbacks" in settings, **quiet | defaults | settings
    )


def fit(loaders, validation=None, resume=None, **settings):
    model = Model()
    trainer(**settings).fit(model, loaders, validation, ckpt_path=resume)
    return model


@pytest.mark.parametrize("settings", [{}, {"accumulate_grad_batches": 4}, {"max_steps": 1000}])
def test_epochs_of_differing_length_lose_no_batch_and_no_validation(ds, settings):
    model = fit(uneven(ds), uneven(ds), **settings)
    epochs = epochs_of(uneven(ds))
    assert model.trained == [ids for epoch in epochs for ids in epoch]
    assert model.validated == epochs


def test_a_share_of_each_epoch_follows_its_length(ds):
    model = fit(uneven(ds), limit_train_batches=0.9)
    epochs = epochs_of(uneven(ds))
    assert model.trained == [ids for epoch in epochs for ids in epoch[: int(len(epoch) * 0.9)]]


def pair(mode):
    def make(ds):
        parts = [(ds[:40], 8), (ds[40:], 10), (ds[40:], 7)]
        loaders = [part.batches(size, shuffle=True, output="torch") for part, size in parts]
        return CombinedLoader(loaders, mode)

    return pytest.param(make, id=mode)


@pytest.mark.parametrize("make", [uneven, *map(pair, ["max_size_cycle", "max_size", "min_size"])])
@pytest.mark.parametrize(
    "saving",
    [
        {"every_n_train_steps": 1},
        {"save_on_train_epoch_end": True},
        {"save_on_train_epoch_end": False},
    ],
    ids=["step", "epoch", "validation"],
)
def test_every_checkpoint_resumes_exactly(tmp_path, ds, make, saving):
    saver = ModelCheckpoint(tmp_path / "saved", "{step}", save_top_k=-1, **saving)
    whole = fit(make(ds), ds.batches(60, output="torch"), callbacks=[saver])
    checkpoints = {int(path.stem[5:]): path for path in (tmp_path / "saved").iterdir()}
    assert len(checkpoints) >= EPOCHS
    for step in sorted(checkpoints.keys() - {len(whole.trained)}):
        resumed = fit(make(ds), ds.batches(60, output="torch"), checkpoints[step])
        assert resumed.trained == whole.trained[step:], f"from step {step}"
        assert resumed.weight == whole.weight


def test_a_run_that_stopped_at_max_steps_goes_on_at_the_next_batch(tmp_path, ds):
    first = trainer(max_steps=3)
    first.fit(Model(), ds.batches(8, shuffle=True, output="torch"))
    first.save_checkpoint(tmp_path / "last.ckpt")
    loader = ds.batches(8, shuffle=True, output="torch")
    resumed = fit(loader, resume=tmp_path / "last.ckpt", max_steps=8)
    assert resumed.trained == epochs_of(ds.batches(8, shuffle=True))[0][3:]


def test_a_logged_mean_is_true_under_padded(ds):
    (logged,) = trainer().validate(Model(), ds.batches(16, output="torch", padded=0), verbose=False)
    assert logged["mean"] == pytest.approx((RECORDS - 1) / 2)


def test_fsdp_and_half_precision_convert_our_batches(ds):
    batch = next(iter(ds.batches(4, output="torch")))
    converted = FSDPPrecision("bf16-true").convert_input(batch)
    assert converted["name"] == ["0", "1", "2", "3"]
    assert converted["frames"].padded(0).dtype == torch.bfloat16
    assert converted["frames"].tolist() == batch["frames"].tolist()
    assert fit(uneven(ds), precision="bf16-true").trained[0] == epochs_of(uneven(ds))[0][0]
