"""Robot steps

`tensorflow-datasets` writes an RLDS data set whose episodes have 40 to 60 steps. Each step has a
256x256 JPEG frame, a state, an action and an instruction. Both libraries deliver shuffled batches
of 64 steps as NumPy arrays. A step comes with its last two frames decoded, its next four actions,
and masks for both.

The peer shuffles in a buffer of 7,500 steps, because Recordmill's defaults cut this data into two
shuffle windows of that size. It keeps TensorFlow's default inverse DCT, which is faster and less
exact than ours. We try it with the same tf.data settings as for TFRecord, in two pipelines:

- Decoding last is what robot-learning projects use. It gathers each step's encoded frames,
  shuffles, and then decodes. Each frame is decoded twice, as it is by Recordmill.
- Decoding first decodes each frame once, and holds pixels in the shuffle buffer.

Recordmill's peak memory includes the next shuffle window, which it reads ahead. So it grows with
the data until it holds two windows of 256 MiB. `make bench` also checks that memory stays level
over ten epochs.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from harness import pictures, readers, settings
from harness.bench import Bench
from harness.table import Goal, times
from harness.trial import Trial

EPISODES = 300
BATCH = 64
IMAGE, ACTION = "steps/observation/image", "steps/action"
OFFSETS = {IMAGE: [-1, 0], ACTION: [0, 1, 2, 3]}
STEP_SETTINGS = [setting for setting in settings.TF_DATA if setting.name != "defaults"]


def write_episodes(trial: Trial, folder: str) -> None:
    import tensorflow_datasets as tfds

    f = tfds.features
    step = {
        "observation": {
            "image": f.Image(shape=(256, 256, 3), encoding_format="jpeg"),
            "state": f.Tensor(shape=(7,), dtype=np.float32),
        },
        "action": f.Tensor(shape=(7,), dtype=np.float32),
        "language_instruction": f.Text(),
        "reward": np.float32,
        "is_first": np.bool_,
        "is_last": np.bool_,
    }
    features = f.FeaturesDict({"steps": f.Dataset(step), "episode_id": np.int64})
    rng = np.random.default_rng(0)

    def episode(number: int) -> dict[str, Any]:
        scene, length = pictures.scene(rng, 256, 320), int(rng.integers(40, 61))
        steps = [
            {
                "observation": {
                    "image": pictures.jpeg(scene.crop((t, 0, t + 256, 256))),
                    "state": rng.normal(size=7).astype("f4"),
                },
                "action": rng.integers(0, 100, 7).astype("f4"),
                "language_instruction": f"put block {number} in the bowl",
                "reward": float(t == length - 1),
                "is_first": t == 0,
                "is_last": t == length - 1,
            }
            for t in range(length)
        ]
        return {"steps": steps, "episode_id": number}

    identity = tfds.core.DatasetIdentity("robot", tfds.core.Version("1.0.0"), folder, "robot")
    info = tfds.core.DatasetInfo(builder=identity, features=features)
    writer = tfds.core.SequentialWriter(info, max_examples_per_shard=EPISODES // 4)
    writer.initialize_splits(["train"])
    for number in range(EPISODES):
        writer.add_examples({"train": [episode(number)]})
    writer.close_all()


def _consume_steps(trial: Trial, batches: Iterable[dict[str, Any]]) -> int:
    totals = np.zeros(4, np.int64)
    for batch in batches:
        assert batch[IMAGE].shape[1:] == (2, 256, 256, 3)
        masks = [batch[f"{name}_valid"].sum() for name in OFFSETS]
        totals += [len(batch[IMAGE]), int(batch[ACTION].sum()), *masks]
    trial.delivered(totals.tolist())
    return int(totals[0])


def _resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def our_steps(trial: Trial, folder: str) -> None:
    import recordmill as rm

    loader = rm.open(folder).unnest("steps", offsets=OFFSETS).batches(BATCH, shuffle=True)
    trial.time(lambda: _consume_steps(trial, loader), warm_up=False, repeats=1)


def our_ten_epochs(trial: Trial, folder: str) -> None:
    import recordmill as rm

    steps = rm.open(folder, split="train[:25%]").unnest("steps", offsets=OFFSETS)
    loader = steps.batches(BATCH, shuffle=True, window=16 << 20)
    trial.note(peaks=[max(_resident_mb() for _ in loader) for _ in range(10)])


def their_steps(trial: Trial, folder: str, pipeline: str, decode_first: bool) -> None:
    import tensorflow as tf
    import tensorflow_datasets as tfds

    tf_data = readers.TfData(pipeline)
    calls = tf_data.parallel_calls

    def pixels(frame: Any) -> Any:
        return tf.io.decode_jpeg(frame, channels=3)

    def windows(episode: dict[str, Any]) -> dict[str, Any]:
        steps = episode["steps"]
        observation = steps.pop("observation")
        steps = {f"steps/{name}": value for name, value in steps.items()}
        steps |= {f"steps/observation/{name}": value for name, value in observation.items()}
        if decode_first:
            steps[IMAGE] = tf.map_fn(pixels, steps[IMAGE], fn_output_signature=tf.uint8)
        length = tf.shape(steps[ACTION])[0]
        for name, offsets in OFFSETS.items():
            at = tf.range(length)[:, None] + offsets
            steps[name] = tf.gather(steps[name], tf.clip_by_value(at, 0, length - 1))
            steps[f"{name}_valid"] = (at >= 0) & (at < length)
        return steps | {"episode_id": tf.repeat(episode["episode_id"], length)}

    def decode(step: dict[str, Any]) -> dict[str, Any]:
        frames = [pixels(frame) for frame in tf.unstack(step[IMAGE], 2)]
        return step | {IMAGE: tf.stack(frames)}

    episodes = tfds.builder_from_directory(folder).as_dataset(
        split="train",
        shuffle_files=True,
        decoders={"steps": tfds.decode.SkipDecoding()},
        read_config=tfds.ReadConfig(
            try_autocache=False,
            skip_prefetch=not calls,
            override_buffer_size=1 << 18,
            num_parallel_calls_for_decode=calls,
            num_parallel_calls_for_interleave_files=calls,
        ),
    )
    steps = episodes.map(windows, calls).unbatch().shuffle(7500)
    steps = tf_data.finished((steps if decode_first else steps.map(decode, calls)).batch(BATCH))
    next(iter(episodes.map(windows)))
    trial.time(lambda: _consume_steps(trial, steps.as_numpy_iterator()), warm_up=False, repeats=1)


def _steps(bench: Bench) -> None:
    folder = bench.generate("episodes", write_episodes, "tensorflow")
    we = bench.measure(our_steps, folder=folder)
    table = bench.table(
        "Shuffled steps",
        ["Measure", "The peer decodes", "Recordmill", "tensorflow-datasets", "Ratio"],
    )
    ours, rates = we.timing, {}
    for when in ("last", "first"):
        arguments = {"folder": folder, "decode_first": when == "first"}
        they = bench.search(their_steps, "tensorflow", STEP_SETTINGS, **arguments)
        bench.same_values(we, they)
        per_cpu, per_wall = they.per_cpu().rate, they.per_wall().rate
        memory = they.least_peak_mb()
        speed = Goal(ours.per_cpu / per_cpu, at_least=1.5)
        table.row("Steps per CPU-second", when, ours.per_cpu, per_cpu, speed)
        table.row(
            "Steps per second", when, ours.per_wall, per_wall, times(ours.per_wall / per_wall)
        )
        table.row("Peak MB", when, we.peak_mb, memory, Goal(we.peak_mb / memory, at_most=1 / 3))
        rates[f"`tensorflow-datasets` (decoding {when})"] = per_cpu
    bench.headline("RLDS robot steps", ours.per_cpu, rates, unit="steps per CPU-second")


def _epochs(bench: Bench) -> None:
    folder = bench.generate("episodes", write_episodes, "tensorflow")
    peaks = bench.measure(our_ten_epochs, folder=folder).notes["peaks"]
    early, late = max(peaks[:3]), max(peaks[-3:])
    note = "The highest resident memory in MB, on a quarter of the episodes with a 16 MiB window."
    table = bench.table(
        "Ten epochs", ["", "Epochs 1-3", "Epochs 8-10", "Ratio"], note, published=False
    )
    table.row("Recordmill", early, late, Goal(late / early, at_most=1.1))


def run(bench: Bench) -> None:
    for case, measure in {"steps": _steps, "epochs": _epochs}.items():
        if bench.wants(case):
            measure(bench)
