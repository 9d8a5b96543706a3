"""Fine-tunes on text with TRL, and goes on from the last checkpoint if there is one.

torchrun --nproc-per-node 2 examples/train_trl.py FOLDER STEPS
"""

import sys
from pathlib import Path
from typing import Any

import torch
import trl
from toy_text import toy_model, toy_tokenizer, write_toy_text

import recordmill as rm
import recordmill.hf

folder, steps = Path(sys.argv[1]), int(sys.argv[2])
on_gpu = torch.cuda.is_available()
args = trl.SFTConfig(
    str(folder),
    max_steps=steps,
    learning_rate=0.01,
    logging_steps=20,
    save_steps=20,
    use_cpu=not on_gpu,
    bf16=on_gpu,
)
with args.main_process_first():
    write_toy_text(folder / "lines.parquet")
model, tokenizer = toy_model(), toy_tokenizer()


class SFTTrainer(recordmill.hf.TrainerMixin, trl.SFTTrainer):
    pass


def tokenize(batch: dict[str, Any], rng: object) -> dict[str, Any]:
    return batch | {"input_ids": rm.Ragged(tokenizer(batch["text"].tolist())["input_ids"])}


loader = rm.open(folder / "lines.parquet").batches(32, shuffle=True, seed=1, transform=tokenize)
trainer = SFTTrainer(model, args, train_dataset=loader, processing_class=tokenizer)
trainer.train(resume_from_checkpoint=any(folder.glob("checkpoint-*")))
