"""Trains a language model with Transformers, and goes on from the last checkpoint if there is one.

torchrun --nproc-per-node 2 examples/train_transformers.py FOLDER STEPS
"""

import sys
from pathlib import Path

import torch
import transformers
from toy_text import toy_model, write_toy_text

import recordmill as rm
import recordmill.hf

folder, steps = Path(sys.argv[1]), int(sys.argv[2])
args = transformers.TrainingArguments(
    str(folder),
    max_steps=steps,
    learning_rate=0.01,
    logging_steps=20,
    save_steps=20,
    use_cpu=not torch.cuda.is_available(),
)
with args.main_process_first():
    write_toy_text(folder / "lines.parquet")
model = toy_model()

loader = rm.open(folder / "lines.parquet").batches(32, shuffle=True, seed=1)
trainer = recordmill.hf.Trainer(model, args, train_dataset=loader)
trainer.train(resume_from_checkpoint=any(folder.glob("checkpoint-*")))
