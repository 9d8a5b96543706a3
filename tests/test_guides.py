"""Runs the training program of each guide, and checks that it resumes as the guide promises."""

import pytest
import torch

from doc_examples import JOB_GUIDES, blocks
from doc_files import write_doc_files


def train(page, steps):
    """Runs the page's program in the current folder up to that step, and returns its variables."""
    program = "\n".join(blocks(page, "python"))
    assert program.count("STEPS = 100\n") == 1
    variables = {}
    torch.manual_seed(0)
    exec(program.replace("STEPS = 100\n", f"STEPS = {steps}\n"), variables)
    return variables


@pytest.mark.parametrize("page", JOB_GUIDES, ids=lambda page: page.stem)
def test_a_stopped_run_ends_with_the_same_weights(page, tmp_path, monkeypatch):
    write_doc_files(tmp_path)
    monkeypatch.chdir(tmp_path)
    uninterrupted = train(page, 26)["model"].state_dict()

    # That run saved a checkpoint at step 20. Starting again repeats only the last six steps.
    resumed = train(page, 26)
    assert resumed["done"] == 20
    assert resumed["loader"].stats()["batches"] == 6
    torch.testing.assert_close(resumed["model"].state_dict(), uninterrupted, rtol=0, atol=0)
