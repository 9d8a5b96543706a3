"""States that users have stored. An entry of saved_states.json may be added, but never changed."""

import json
from pathlib import Path

import pytest

import recordmill as rm
from helpers import ids, write_ids

SAVED = json.loads((Path(__file__).parent / "saved_states.json").read_text())


def make_data(folder, kind):
    if kind == "large":  # Several chunks a file, so the rule that cuts them is pinned too.
        return rm.open(write_ids(folder, [24], filler=lambda i: bytes(90_000 + 1000 * i)))
    compression = "gzip" if kind == "gzip" else None
    data = rm.open(
        write_ids(folder, [9, 4, 7, 6, 5, 9], compression, tokens=lambda i: [1] * (i % 7))
    )
    if kind == "mixture":
        return rm.mix([data[:10], data.random_split([0.5, 0.5], seed=1)[0]], weights=[2, 1])
    return data


@pytest.mark.filterwarnings("ignore::recordmill.DataWarning")
@pytest.mark.parametrize("case", SAVED, ids=[case["name"] for case in SAVED])
def test_a_stored_state_resumes_with_the_same_batches(tmp_path, case):
    loader = make_data(tmp_path, case["data"]).batches(**case["options"], rank=1, world_size=2)
    loader.load_state_dict(case["state"])
    assert [[ids([batch]) for batch in loader] for _ in range(2)] == case["epochs"]


def test_the_fingerprint_of_a_parquet_file_stays(shared_data):
    loader = rm.open(shared_data / "parquet/testing/alltypes_plain.parquet").batches(2)
    assert loader.state_dict()["fingerprint"] == "0f38eab0d2a9302b"
