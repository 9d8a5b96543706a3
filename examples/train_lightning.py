"""Trains with Lightning, and goes on from the last checkpoint if there is one.

python examples/train_lightning.py FOLDER STEPS [STRATEGY PROCESSES]
"""

import sys
from pathlib import Path

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from toy_data import WIDTH, write_toy_data

import recordmill as rm


class Classifier(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.layer = torch.nn.Linear(WIDTH, 2)

    def training_step(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        loss = torch.nn.functional.cross_entropy(self.layer(batch["point"]), batch["label"])
        if self.global_step % 20 == 0:
            self.print(f"step {self.global_step}: loss {loss:.4f}")
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.1)


if __name__ == "__main__":
    folder, steps = Path(sys.argv[1]), int(sys.argv[2])
    strategy, devices = sys.argv[3:] or ("auto", 1)
    write_toy_data(folder / "points.tfrecord")
    lightning.seed_everything(0)
    trainer = lightning.Trainer(
        strategy=strategy,
        devices=int(devices),
        max_steps=steps,
        callbacks=[ModelCheckpoint(folder, every_n_train_steps=20, save_last=True)],
        logger=False,
        enable_progress_bar=False,
    )
    last = folder / "last.ckpt"

    loader = rm.open(folder / "points.tfrecord").batches(32, shuffle=True, seed=1, output="torch")
    trainer.fit(Classifier(), loader, ckpt_path=last if last.exists() else None)
