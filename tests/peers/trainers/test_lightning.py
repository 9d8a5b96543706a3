"""Lightning trains, checkpoints and resumes with our loader. This file is also a torchrun job."""

import sys
from pathlib import Path

import lightning
import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

import recordmill as rm
from ranks import ids_in, note_step, steps_of, torchrun

RECORDS, BATCH, STEPS = 50, 8, 7
pytestmark = pytest.mark.filterwarnings("ignore")


def write_data(folder):
    ids = np.arange(RECORDS)
    with rm.Writer(folder / "ids.tfrecord", shard_size=4) as writer:
        tokens = [[i] * (1 + i % 3) for i in ids]
        writer.write_batch({"id": ids, "tokens": tokens, "name": [str(i) for i in ids]})


class Model(lightning.LightningModule):
    def __init__(self, folder, run, **loading):
        super().__init__()
        self.folder, self.run, self.loading = folder, run, loading
        self.weight = torch.nn.Parameter(torch.zeros(1))

    def train_dataloader(self):
        ds = rm.open(self.folder / "ids-*")
        return ds.batches(BATCH, shuffle=True, seed=3, output="torch", **self.loading)

    def val_dataloader(self):
        return rm.open(self.folder / "ids-*").batches(BATCH, output="torch")

    def training_step(self, batch):
        ids = batch["id"]
        assert batch["tokens"].padded(0)[:, 0].tolist() == ids.tolist()
        assert [int(name) for name in batch["name"]] == ids.tolist()
        note_step(self.folder, self.run, self.global_rank, ids)
        return ((self.weight - ids.float().mean()) ** 2).sum()

    def validation_step(self, batch):
        note_step(self.folder, f"{self.run}_validation", self.global_rank, batch["id"])

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


def fit(folder, run, resume=None, saving=None, loading=None, **settings):
    model = Model(folder, run, **loading or {})
    saver = ModelCheckpoint(folder / run, "{step}", save_top_k=-1, **saving or {})
    defaults = {"max_epochs": 3, "limit_val_batches": 0, "accelerator": "cpu", "logger": False}
    trainer = lightning.Trainer(callbacks=[saver], enable_progress_bar=False, **defaults | settings)
    trainer.fit(model, ckpt_path=resume)
    return model.weight.item()


@pytest.mark.parametrize(
    ("saving", "settings"),
    [
        ({"every_n_train_steps": 1}, {}),
        ({"every_n_train_steps": 1}, {"limit_val_batches": 1.0}),
        ({"every_n_train_steps": 1}, {"limit_train_batches": 4}),
        ({"every_n_train_steps": 2}, {"loading": {"transform": lambda batch, rng: batch}}),
        ({"save_on_train_epoch_end": True}, {}),
        ({"save_on_train_epoch_end": True}, {"limit_train_batches": 4}),
        ({"save_on_train_epoch_end": False}, {"limit_val_batches": 1.0}),
        ({"save_on_train_epoch_end": False}, {"limit_val_batches": 1.0, "val_check_interval": 3}),
    ],
)
def test_every_checkpoint_resumes_to_the_same_batches_and_weights(tmp_path, saving, settings):
    write_data(tmp_path)
    weight = fit(tmp_path, "whole", saving=saving, **settings)
    (whole,) = steps_of(tmp_path, "whole")
    checkpoints = {int(path.stem[5:]): path for path in (tmp_path / "whole").iterdir()}
    assert len(checkpoints) >= 3
    for step in sorted(checkpoints.keys() - {len(whole)}):
        resumed = fit(tmp_path, f"from{step}", checkpoints[step], **settings)
        assert steps_of(tmp_path, f"from{step}") == [whole[step:]], f"from step {step}"
        assert resumed == weight


def test_each_epoch_and_each_validation_sees_every_record(tmp_path):
    write_data(tmp_path)
    fit(tmp_path, "a", limit_val_batches=1.0, num_sanity_val_steps=2)
    (steps,), (validation,) = steps_of(tmp_path, "a"), steps_of(tmp_path, "a_validation")
    epochs = [steps[at : at + STEPS] for at in range(0, 3 * STEPS, STEPS)]
    assert [ids_in([epoch]) for epoch in epochs] == [list(range(RECORDS))] * 3
    assert epochs[0] != epochs[1] != epochs[2]
    assert ids_in([validation[2:]]) == sorted(list(range(RECORDS)) * 3)


@pytest.mark.parametrize("settings", [{}, {"reload_dataloaders_every_n_epochs": 1}])
def test_shortened_or_reloaded_epochs_are_still_shuffled_anew(tmp_path, settings):
    write_data(tmp_path)
    fit(tmp_path, "a", limit_train_batches=1, **settings)
    assert len({tuple(ids) for ids in steps_of(tmp_path, "a")[0]}) == 3


@pytest.mark.parametrize(("before", "after"), [(3, 2), (1, 3)])
def test_ranks_share_an_epoch_across_a_resume(tmp_path, before, after):
    write_data(tmp_path)
    for ranks, run in [(before, "first"), (after, "second")]:
        job = torchrun(ranks, __file__, tmp_path, run, ranks)
        assert job.returncode == 0, job.stderr
    first, second = steps_of(tmp_path, "first"), steps_of(tmp_path, "second")
    assert (len(first), len(second)) == (before, after)
    assert ids_in(first) == sorted(list(range(RECORDS)) * 2)
    assert ids_in([steps[:2] for steps in first] + second) == ids_in(first)
    assert ids_in(steps_of(tmp_path, "second_validation")) == ids_in(first)


if __name__ == "__main__":
    folder, run, ranks = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
    resume = folder / "first" / "step=2.ckpt" if run == "second" else None
    settings = {"max_epochs": 2, "limit_val_batches": 1.0, "num_sanity_val_steps": 0}
    fit(folder, run, resume, {"every_n_train_steps": 1}, devices=ranks, strategy="ddp", **settings)
