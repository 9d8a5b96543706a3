"""Trains with Accelerate, and goes on from the last checkpoint if there is one.

python examples/train_accelerate.py FOLDER STEPS
"""

import sys
from pathlib import Path

import torch
from accelerate import Accelerator
from accelerate.utils import send_to_device, set_seed
from toy_data import WIDTH, write_toy_data

import recordmill as rm

folder, steps = Path(sys.argv[1]), int(sys.argv[2])
accelerator = Accelerator()
with accelerator.main_process_first():
    write_toy_data(folder / "points.tfrecord")
loader = rm.open(folder / "points.tfrecord").batches(32, shuffle=True, seed=1, output="torch")

set_seed(0)
model = torch.nn.Linear(WIDTH, 2)
model, optimizer = accelerator.prepare(model, torch.optim.SGD(model.parameters(), lr=0.1))
accelerator.register_for_checkpointing(loader)

step = 0
if checkpoints := list(folder.glob("step-*")):
    step = max(int(path.name.removeprefix("step-")) for path in checkpoints)
    accelerator.load_state(folder / f"step-{step}")

while step < steps:
    for batch in loader:  # After load_state this is the rest of the epoch: skip nothing.
        batch = send_to_device(batch, accelerator.device)
        loss = torch.nn.functional.cross_entropy(model(batch["point"]), batch["label"])
        if step % 20 == 0:
            accelerator.print(f"step {step}: loss {loss:.4f}")
        optimizer.zero_grad()
        accelerator.backward(loss)
        optimizer.step()
        step += 1
        if step % 20 == 0:
            accelerator.save_state(folder / f"step-{step}")
        if step == steps:
            break
accelerator.end_training()
