"""Trains with JAX, and goes on from the last checkpoint if there is one.

python examples/train_jax.py FOLDER STEPS [COORDINATOR PROCESSES PROCESS]
"""

import json
import sys
from pathlib import Path

import jax
import numpy as np
from jax.experimental.multihost_utils import sync_global_devices
from toy_data import WIDTH, write_toy_data

import recordmill as rm

folder, steps = Path(sys.argv[1]), int(sys.argv[2])
if len(sys.argv) > 3:
    jax.distributed.initialize(sys.argv[3], int(sys.argv[4]), int(sys.argv[5]))
if jax.process_index() == 0:
    write_toy_data(folder / "points.tfrecord")
sync_global_devices("data written")


@jax.jit
def update(weights: jax.Array, batch: dict[str, jax.Array]) -> tuple[jax.Array, jax.Array]:
    def mean_loss(weights: jax.Array) -> jax.Array:
        margins = (batch["point"] @ weights) * (2 * batch["label"] - 1)
        return jax.nn.softplus(-margins).mean(where=batch["_valid"])

    loss, gradient = jax.value_and_grad(mean_loss)(weights)
    return weights - 0.2 * gradient, loss


by_rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), ("rows",)), jax.P("rows"))
checkpoint = folder / "last.json"
done, weights = 0, np.zeros(WIDTH, np.float32)

loader = rm.open(folder / "points.tfrecord").batches(32, shuffle=True, seed=1, last="pad")
if checkpoint.exists():
    saved = json.loads(checkpoint.read_text())
    done, weights = saved["step"], np.float32(saved["weights"])
    loader.load_state_dict(saved["loader"])

for step, batch in zip(range(done + 1, steps + 1), loader.forever(), strict=False):
    weights, loss = update(weights, jax.make_array_from_process_local_data(by_rows, batch))
    if step % 20 == 0:
        saved = {"step": step, "weights": weights.tolist(), "loader": loader.state_dict()}
        if jax.process_index() == 0:
            print(f"step {step}: loss {loss:.4f}", flush=True)
            (folder / "next.json").write_text(json.dumps(saved))
            (folder / "next.json").replace(checkpoint)
        sync_global_devices("saved")
