"""Trains one goal-conditioned policy on a mixture of RLDS data sets, as Octo and OpenVLA do.

    python examples/robot_mixture.py bridge_dataset/1.0.0 bridge/0.1.0 --weights 3 1

The sets may differ in their cameras, and in the columns, width and scale of their actions. Each
one's actions are normalised by its own statistics, and padded to the widest.
"""

import argparse
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

import recordmill as rm

ACTION = "steps/action"
SIDE = 32


@dataclass
class Standardise:
    """Turns the rows of one data set into the columns that all of them share."""

    camera: str
    actions: list[str]
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    width: int

    def __call__(self, batch: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
        action = np.column_stack([batch[name] for name in self.actions])
        # The 1st and 99th percentiles become -1 and 1, so a few outliers do not set the scale.
        middle, reach = (self.high + self.low) / 2, (self.high - self.low) / 2
        scaled = ((action - middle) / np.where(reach > 0, reach, 1)).clip(-1, 1)
        padding = [(0, 0), (0, self.width - scaled.shape[1])]
        return {
            "image": batch[self.camera],
            "goal": batch[f"{self.camera}_goal"],
            "action": np.pad(scaled, padding).astype(np.float32),
            "action_mask": np.pad(np.ones(scaled.shape, bool), padding),
        }


def open_steps(folder: str, split: str) -> tuple[rm.Dataset, str, list[str]]:
    """The steps of episodes that have two or more, each with a later frame as its goal.

    Also gives the name of their camera, and those of the action: one column, or its parts.
    """
    names = rm.open(folder, split=split).schema.names
    cameras = [name for name in names if name.startswith("steps/observation/") and "image" in name]
    actions = [name for name in names if name == ACTION or name.startswith(f"{ACTION}/")]
    if not cameras or not actions:
        raise SystemExit(f"{folder} needs {ACTION} and a camera; it has: {', '.join(names)}")
    camera = cameras[0]
    frames = rm.Feature("uint8", (None, None, 3), encoding="image", resize=(SIDE, SIDE))
    episodes = rm.open(folder, split=split, columns=[camera, *actions], features={camera: frames})
    episodes = episodes.filter(lambda batch: batch[actions[0]].lengths > 1, columns=actions[:1])
    return episodes.unnest("steps", goals=[camera]), camera, actions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", help="TFDS folders, local or s3:// or gs://")
    parser.add_argument("--weights", nargs="+", type=float, help="by default, the numbers of steps")
    parser.add_argument("--split", default="train")
    parser.add_argument("--epochs", type=int, default=10)
    args = parser.parse_args()

    sets, transforms = [], []
    for folder in args.folders:
        steps, camera, actions = open_steps(folder, args.split)
        figures = steps.statistics(actions).values()
        low, high = (np.hstack([one[name] for one in figures]) for name in ("q01", "q99"))
        print(f"{folder}: {len(steps)} steps, actions of {len(low)}")
        sets.append(steps)
        transforms.append(Standardise(camera, actions, low, high, width=len(low)))
    width = max(transform.width for transform in transforms)
    transforms = [replace(transform, width=width) for transform in transforms]
    mixture = rm.mix(sets, weights=args.weights, transforms=transforms)

    torch.manual_seed(0)
    policy = nn.Sequential(
        nn.Conv2d(6, 16, 8, stride=8),
        nn.GroupNorm(4, 16),
        nn.GELU(),
        nn.Flatten(),
        nn.Linear(16 * (SIDE // 8) ** 2, width),
    )
    optimizer = torch.optim.Adam(policy.parameters(), lr=1e-3)
    loader = mixture.batches(32, shuffle=True, seed=0, output="torch")
    for epoch in range(args.epochs):
        losses = []
        for batch in loader:
            pixels = torch.cat([batch["image"], batch["goal"]], dim=-1).movedim(-1, 1) / 127.5 - 1
            loss = (policy(pixels) - batch["action"]).square()[batch["action_mask"]].mean()
            policy.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        print(f"epoch {epoch}: loss {np.mean(losses):.4f}")


if __name__ == "__main__":
    main()
