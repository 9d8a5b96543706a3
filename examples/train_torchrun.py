"""Trains with plain PyTorch, and goes on from the last checkpoint on any number of ranks.

torchrun --nproc-per-node 3 examples/train_torchrun.py FOLDER STEPS
"""

import sys
from pathlib import Path

import torch
import torch.distributed as dist
from toy_data import WIDTH, write_toy_data

import recordmill as rm

folder, steps = Path(sys.argv[1]), int(sys.argv[2])
dist.init_process_group("gloo")
if dist.get_rank() == 0:
    write_toy_data(folder / "points.tfrecord")
dist.barrier()
loader = rm.open(folder / "points.tfrecord").batches(32, shuffle=True, seed=1, output="torch")

torch.manual_seed(0)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(WIDTH, 2))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
parts = {"model": model, "optimizer": optimizer, "loader": loader}

step = 0
if (folder / "last.pt").exists():
    step, states = torch.load(folder / "last.pt")
    for name, part in parts.items():
        part.load_state_dict(states[name])

while step < steps:
    for batch in loader:
        loss = torch.nn.functional.cross_entropy(model(batch["point"]), batch["label"])
        if step % 20 == 0 and dist.get_rank() == 0:
            print(f"step {step}: loss {loss:.4f}")
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        step += 1
        if step % 20 == 0 and dist.get_rank() == 0:  # The loader's state is the same on all ranks.
            torch.save(
                (step, {k: part.state_dict() for k, part in parts.items()}), folder / "new.pt"
            )
            (folder / "new.pt").replace(folder / "last.pt")
        if step == steps:
            break
dist.destroy_process_group()
