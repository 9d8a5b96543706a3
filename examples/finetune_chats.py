"""Fine-tunes on packed chats, learning only the answers, and goes on from the last checkpoint.

torchrun --nproc-per-node 2 examples/finetune_chats.py FOLDER STEPS
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from toy_text import toy_model, toy_tokenizer

import recordmill as rm
import recordmill.hf


def write_toy_chats(path: Path) -> None:
    """The user names random numbers, and the assistant counts on from the last."""
    random = np.random.default_rng(0)
    with rm.Writer(path) as writer:
        for length in random.integers(1, 9, 2000):
            asked = random.integers(0, 25, length)
            turns = {"user": asked, "assistant": asked[-1] + np.arange(1, 5)}
            messages = [{"role": r, "content": " ".join(map(str, n))} for r, n in turns.items()]
            writer.write({"messages": messages})


folder, steps = Path(sys.argv[1]), int(sys.argv[2])
args = transformers.TrainingArguments(
    str(folder),
    max_steps=steps,
    learning_rate=0.02,
    logging_steps=20,
    save_steps=20,
    use_cpu=not torch.cuda.is_available(),
)
with args.main_process_first():
    if not (folder / "chats.jsonl").exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_toy_chats(folder / "chats.jsonl")
model, tokenizer = toy_model(), toy_tokenizer()


def tokenize(batch: dict[str, Any]) -> dict[str, Any]:
    columns: dict[str, list[list[int]]] = {"input_ids": [], "labels": []}
    for messages in batch["messages"].tolist():
        ids, labels = [], []
        for message in messages:
            turn = [*tokenizer(message["content"])["input_ids"], tokenizer.eos_token_id]
            ids += turn
            labels += turn if message["role"] == "assistant" else [-100] * len(turn)
        columns["input_ids"].append(ids)
        columns["labels"].append(labels)
    return columns


chats = rm.open(folder / "chats.jsonl").map(tokenize, cache=folder / "chat-tokens")
packed = chats.pack(64, columns=["input_ids", "labels"], method="best_fit", pad={"labels": -100})
trainer = recordmill.hf.Trainer(model, args, train_dataset=packed.batches(8, shuffle=True, seed=1))
trainer.train(resume_from_checkpoint=any(folder.glob("checkpoint-*")))
