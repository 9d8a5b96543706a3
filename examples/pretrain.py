"""Pre-trains on a mixture of JSON Lines and a token file, and goes on from the last checkpoint.

torchrun --nproc-per-node 2 examples/pretrain.py FOLDER STEPS [SHARE]

SHARE is the part of the tokens that comes from the JSON Lines. It may differ from run to run, as
may the number of ranks: neither source then repeats or skips a row.
"""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from toy_text import WORDS, toy_model, toy_tokenizer, write_toy_text

import recordmill as rm

END = WORDS.index("<end>")
folder, steps = Path(sys.argv[1]), int(sys.argv[2])
share = float(sys.argv[3]) if len(sys.argv) > 3 else 0.75
model, tokenizer = toy_model(), toy_tokenizer()
network: torch.nn.Module = model
distributed, first_rank = "RANK" in os.environ, os.environ.get("RANK", "0") == "0"
if first_rank and not (folder / "code.bin").exists():
    write_toy_text(folder / "web.jsonl.zst")
    lines = [[*range(31, 31 - length, -1), END] for length in range(2, 22)] * 100
    np.concatenate(lines).astype(np.uint16).tofile(folder / "code.bin")
if distributed:
    torch.distributed.init_process_group("gloo")
    network = torch.nn.parallel.DistributedDataParallel(model)  # It waits for all ranks.


def tokenize(batch: dict[str, Any]) -> dict[str, Any]:
    return {"input_ids": tokenizer(batch["text"].tolist())["input_ids"]}


web = rm.open(folder / "web.jsonl.zst", columns=["text"]).map(tokenize, cache=folder / "web-tokens")
code = rm.open(folder / "code.bin", options={"dtype": "uint16", "separator": END})
mixture = rm.mix([web.pack(64, separator=END), code.pack(64)], weights=[share, 1 - share])
loader = mixture.batches(8, shuffle=True, seed=1, output="torch")

optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
checkpoint, done = folder / "checkpoint.pt", 0
if checkpoint.exists():
    saved = torch.load(checkpoint)
    model.load_state_dict(saved["model"])
    optimizer.load_state_dict(saved["optimizer"])
    loader.load_state_dict(saved["loader"], remix=saved["share"] != share)
    done = saved["step"]

for step, batch in zip(range(done + 1, steps + 1), loader.forever(), strict=False):
    tokens, positions = batch["input_ids"].long(), batch["position_ids"].long()
    # Position 0 is a document's first token, or padding. Neither is predicted.
    labels = tokens.masked_fill(positions == 0, -100)
    # With no mask and no cache, Llama keeps documents apart by their positions.
    loss = network(tokens, position_ids=positions, labels=labels, use_cache=False).loss
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if first_rank and step % 20 == 0:
        from_web = (batch["_source"] == 0).float().mean()
        print(f"step {step}: loss {loss.item():.3f}, from the web {from_web:.2f}")
        parts = {"model": model, "optimizer": optimizer, "loader": loader}
        saved = {name: part.state_dict() for name, part in parts.items()}
        torch.save(saved | {"step": step, "share": share}, folder / "partial.pt")
        (folder / "partial.pt").replace(checkpoint)
if distributed:
    torch.distributed.destroy_process_group()
