"""Trains a small DLRM, a recommender, on click logs in any format that Recordmill reads.

    python examples/dlrm.py 'criteo/day_0-*.tfrecord'

The columns are named as Criteo's are: `label`, numbers I1, I2, ..., and categories C1, C2, ...,
which may be integers or text. Without a path, it trains on logs that it makes up.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

import recordmill as rm

BUCKETS = 10_000
WIDTH = 8


class Dlrm(nn.Module):
    def __init__(self, numbers: int, categories: int) -> None:
        super().__init__()
        self.bottom = nn.Sequential(nn.Linear(numbers, 32), nn.ReLU(), nn.Linear(32, WIDTH))
        # One table holds all categories, each in a range of its own.
        self.table = nn.Embedding(categories * BUCKETS, WIDTH)
        nn.init.normal_(self.table.weight, std=0.05)
        self.starts = nn.Buffer(torch.arange(categories) * BUCKETS)
        self.pairs = nn.Buffer(torch.triu_indices(categories + 1, categories + 1, offset=1))
        self.top = nn.Sequential(
            nn.Linear(WIDTH + self.pairs.shape[1], 32), nn.ReLU(), nn.Linear(32, 1)
        )

    def forward(self, dense: Tensor, ids: Tensor) -> Tensor:
        """From (batch, numbers) and (batch, categories) to the logit of a click."""
        summary = self.bottom(dense.clamp(min=0).log1p())
        vectors = torch.cat([summary[:, None], self.table(ids + self.starts)], dim=1)
        products = (vectors @ vectors.transpose(1, 2))[:, self.pairs[0], self.pairs[1]]
        logits: Tensor = self.top(torch.cat([summary, products], dim=1))
        return logits.squeeze(1)


def write_made_up_logs(path: Path, rows: int = 20_000) -> None:
    """A user clicks on the items of one kind, and more so when I1 is high."""
    rng = np.random.default_rng(0)
    user, item = rng.integers(0, 40, (2, rows))
    counts = rng.geometric(0.1, (3, rows)).astype(np.float32)
    chance = np.where(user % 2 == item % 2, 0.7, 0.05) + 0.2 * (counts[0] > 10)
    with rm.Writer(path) as writer:
        writer.write_batch(
            {
                "label": (rng.random(rows) < chance).astype(np.int64),
                "I1": counts[0],
                "I2": counts[1],
                "I3": np.ma.masked_where(rng.random(rows) < 0.3, counts[2]),
                "C1": [f"user-{number}" for number in user],
                "C2": item * 1_000_003,
            }
        )


def train(source: str | Path, epochs: int) -> None:
    features = {
        "label": rm.Feature("float32"),
        "dense": rm.Feature("float32", key="I*", default=0),
        "ids": rm.Feature(key="C*", buckets=BUCKETS, default=0),
    }
    clicks = rm.open(source, features=features, columns=list(features))
    torch.manual_seed(0)
    model = Dlrm(numbers=len(clicks[0]["dense"]), categories=len(clicks[0]["ids"]))
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
    loader = clicks.batches(512, shuffle=True, seed=0, output="torch")
    for epoch in range(epochs):
        total = 0.0
        for batch in loader:
            logits = model(batch["dense"], batch["ids"])
            loss = nn.functional.binary_cross_entropy_with_logits(logits, batch["label"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        print(f"epoch {epoch}: loss {total / len(loader):.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", help="a file, folder, pattern or URL")
    parser.add_argument("--epochs", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.source is None:
            write_made_up_logs(Path(folder) / "clicks.tfrecord")
        train(args.source or folder, args.epochs)


if __name__ == "__main__":
    main()
