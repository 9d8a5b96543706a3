"""The two examples of docs/guides/language-models.md, stopped and resumed on other ranks."""

import json
import re

import pytest
import torch

from ranks import EXAMPLES, torchrun


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


def printed(ranks, script, *arguments):
    done = torchrun(ranks, EXAMPLES / script, *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_pretraining_goes_on_with_other_ranks_and_weights(tmp_path):
    text = printed(2, "pretrain.py", tmp_path, 40) + printed(1, "pretrain.py", tmp_path, 80, 0.25)
    lines = re.findall(r"step (\d+): loss ([\d.]+), from the web ([\d.]+)", text)
    steps, losses, shares = ([*map(float, column)] for column in zip(*lines, strict=True))
    assert steps == [20, 40, 60, 80]
    assert shares == pytest.approx([0.75, 0.75, 0.25, 0.25], abs=0.13)
    assert losses[-1] < losses[0] / 2
    assert torch.load(tmp_path / "checkpoint.pt")["loader"]["position"] == 40 * 8


def test_fine_tuning_learns_the_answers_alone(tmp_path):
    printed(1, "finetune_chats.py", tmp_path, 20)
    printed(2, "finetune_chats.py", tmp_path, 200)
    history = json.loads((tmp_path / "checkpoint-200/trainer_state.json").read_text())
    losses = [entry["loss"] for entry in history["log_history"] if "loss" in entry]
    assert len(losses) == 10
    # The prompts are random, so with them the loss could not fall below 1.2.
    assert losses[-1] < 0.9
