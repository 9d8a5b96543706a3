"""The wheel in one process with the other libraries that training programs load."""

import os
from pathlib import Path

import pytest
from installing import MAIN_JOB, Venv, import_globally, run

OTHERS = ["tensorflow", "torch", "jax", "polars", "datasets", "pandas", "PIL.Image"]
# Each of them comes both before and after Recordmill, and both before and after each other.
ORDERS = {
    "first": ["recordmill", *OTHERS],
    "last": [*OTHERS, "recordmill"],
    "between": [
        "PIL.Image",
        "pandas",
        "datasets",
        "recordmill",
        "polars",
        "jax",
        "torch",
        "tensorflow",
    ],
}

EACH_LIBRARYS_JOB = """
assert sum(1 for _ in tensorflow.data.TFRecordDataset("ids.tfrecord.gz", "GZIP")) == 1000
assert next(iter(data.batches(1000, output="torch")))["id"].sum().item() == 499500
assert jax.numpy.sum(next(iter(data.batches(1000)))["id"]) == 499500
assert polars.from_arrow(next(iter(data.batches(1000, output="arrow"))))["id"].sum() == 499500
assert polars.read_parquet("ids.parquet")["id"].sum() == 499500
assert sum(datasets.Dataset.from_parquet("ids.parquet")["id"]) == 499500
assert pandas.read_parquet("ids.parquet")["id"].sum() == 499500

# TensorFlow, Pillow and the wheel each bring their own image libraries.
for kind in ["jpeg", "png", "gif", "webp"]:
    PIL.Image.new("RGB", (8, 8), "white").save(f"white.{kind}")
    encoded = Path(f"white.{kind}").read_bytes()
    with rm.Writer(f"{kind}.tfrecord") as writer:
        writer.write({"image": encoded})
    features = {"image": rm.Feature("uint8", (8, 8, 3), encoding="image")}
    assert rm.open(f"{kind}.tfrecord", features=features)[0]["image"].min() > 250
    assert tensorflow.io.decode_image(encoded).numpy().min() > 250
    assert np.asarray(PIL.Image.open(f"white.{kind}").convert("RGB")).min() > 250
"""


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """Has the newest pyarrow. It borrows the large libraries from the peers' environments."""
    venv = Venv(tmp_path_factory.mktemp("crowded") / "venv")
    venv.install_wheel()
    peers = Path(os.environ["RECORDMILL_PEERS"])
    names = ["tensorflow", "trainers", "jsonl"]
    folders = [next(peers.glob(f"{name}/lib/*/site-packages")) for name in names]
    (venv.packages / "borrowed.pth").write_text("".join(f"{folder}\n" for folder in folders))
    return venv


@pytest.mark.parametrize(
    ("order", "rtld_global"),
    [("first", False), ("last", False), ("between", False), ("first", True), ("last", True)],
)
def test_it_shares_a_process_in_any_import_order(order, rtld_global, crowded, tmp_path):
    imports = [
        import_globally(name) if rtld_global and name == "recordmill" else f"import {name}"
        for name in ORDERS[order]
    ]
    program = "\n".join([*imports, MAIN_JOB, EACH_LIBRARYS_JOB])
    output = run(crowded.python, "-c", program, crowded.folder, cwd=tmp_path, HF_HOME=tmp_path)
    assert output == "done\n"
