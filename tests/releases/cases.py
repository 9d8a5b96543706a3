"""The loaders whose states are pinned. A case may be added, but never changed."""

from collections.abc import Callable
from dataclasses import dataclass, field

import pyarrow.compute as pc

import recordmill as rm

SAVING_RANKS = 3
OTHER_RANKS = 2
SAVED_EPOCH = 1


@dataclass(frozen=True)
class Case:
    # Opens the data set or mixture, given the folder of inputs.
    open: Callable
    # The column that tells rows apart.
    number: str = "id"
    options: dict = field(default_factory=dict)
    steps_before_save: int = 3

    def loader(self, data, rank, world_size):
        options = {"batch_size": 8, "shuffle": True, "seed": 7, "window": 4000} | self.options
        return data.batches(**options, rank=rank, world_size=world_size, output="arrow")

    def text_of(self, batches):
        """The rows of each batch, as "4 9 1|7 3"."""
        numbers = (batch[self.number].to_pylist() for batch in batches)
        return "|".join(" ".join(str(int(number)) for number in batch) for batch in numbers)


def _format(name, number="id", **arguments):
    return Case(lambda inputs: rm.open(inputs / name / "part-*", **arguments), number)


def _records(inputs):
    return rm.open(inputs / "tfrecord")


def _table(inputs):
    return rm.open(inputs / "parquet")


def _small_join(inputs):
    return _records(inputs).select(["id"]).join(_table(inputs).select(["id", "steps"]), on="id")


def _large_join(right, columns=None):
    """The right side has more than 128 MiB, so it is not kept in memory."""

    def open_join(inputs):
        other = rm.open(inputs / right, columns=columns)
        return rm.open(inputs / "join-left.parquet").join(other, on="id")

    return open_join


def _mixture(**arguments):
    def open_mixture(inputs):
        columns = ["id", "steps"]
        parts = [_records(inputs).select(columns)[:100], _table(inputs).select(columns)[100:]]
        return rm.mix(parts, **arguments)

    return open_mixture


def _view(make, **options):
    return Case(lambda inputs: make(_records(inputs)), options=options)


_SCATTERED = [n * 77 % 240 for n in range(200)]
_TOKENS = {"batch_size": None, "max_tokens": 24, "length": "steps"}
_LARGE = {"batch_size": 4, "window": 12 << 20}

CASES = {
    "tfrecord": _format("tfrecord"),
    "tfrecord-gzip": _format("tfrecord-gzip"),
    "tfrecord-zlib": _format("tfrecord-zlib"),
    "tfrecord-gzip-chunks": Case(
        lambda inputs: rm.open(inputs / "long.tfrecord.gz"), options={"window": 1}
    ),
    "tfds": Case(lambda inputs: rm.open(inputs / "tfds", split="train[10%:]")),
    "parquet": _format("parquet"),
    "parquet-large-groups": Case(
        lambda inputs: rm.open(inputs / "large-groups.parquet"), options=_LARGE
    ),
    "parquet-large-groups-defaults": Case(
        lambda inputs: rm.open(inputs / "large-groups.parquet", columns=["id"]),
        options={"window": None},
    ),
    "paddle-fluid": _format("paddle-fluid", "tensor_0"),
    "paddle-go": _format("paddle-go", "tensor_0"),
    "paddle-python": _format("paddle-python", "tensor_0"),
    "mxnet-image": _format("mxnet-image"),
    "mxnet-insightface": _format("mxnet-insightface", "label", payload="insightface"),
    "mxnet-sagemaker": _format("mxnet-sagemaker", "label"),
    "tfevents": _format("tfevents", "step"),
    "vor": _format("vor", "frame_ms"),
    "ctf": _format("ctf", options={"chunk_size": 900}),
    "defaults": Case(_table, options={"window": None}),
    "file-order": Case(_table, options={"shuffle": False, "window": None}),
    "window-all": Case(_table, options={"window": "all"}),
    "lanes": Case(_table, options={"lanes": 6}),
    "memory": Case(_table, options={"window": None, "memory": 400_000}),
    "pad": Case(_table, options={"last": "pad", "batch_size": 7}),
    "drop": Case(_table, options={"last": "drop", "batch_size": 7}),
    "slice": _view(lambda data: data[30:220]),
    "subset": _view(lambda data: data.subset(_SCATTERED)),
    "subset-in-its-order": _view(lambda data: data.subset(_SCATTERED), shuffle=False),
    "filter": _view(lambda data: data.filter(pc.bit_wise_and(pc.field("id"), 3) > 0)),
    "split": _view(lambda data: data.random_split([0.8, 0.2], seed=3)[0]),
    "split-by": _view(lambda data: data.random_split([0.8, 0.2], seed=3, by="id")[0]),
    "join": Case(_small_join),
    "join-of-subset": Case(
        lambda inputs: (
            _records(inputs)
            .select(["id"])
            .subset(_SCATTERED)
            .join(_table(inputs).select(["id", "steps"]), on="id")
        )
    ),
    "join-large-parquet": Case(_large_join("join-right.parquet"), options=_LARGE),
    "join-large-parquet-one-column": Case(
        _large_join("join-right.parquet", ["id", "score"]), options=_LARGE
    ),
    "join-large-parquet-filtered": Case(
        lambda inputs: _large_join("join-right.parquet", ["id", "score"])(inputs).filter(
            pc.field("id") > 10
        ),
        options=_LARGE,
    ),
    "join-large-gzip": Case(_large_join("join-right.tfrecord.gz"), options=_LARGE),
    "unnest": Case(lambda inputs: _table(inputs).select(["steps"]).unnest("steps"), "steps"),
    "unnest-offsets": Case(
        lambda inputs: rm.open(inputs / "tfds", split="train").unnest(
            "steps", offsets={"steps/action": [0, 1]}
        ),
        "steps/number",
    ),
    "tokens": Case(_table, options=_TOKENS),
    "tokens-capped": Case(_table, options=_TOKENS | {"batch_size": 7, "lanes": 6}),
    "tokens-by-bytes": Case(_records, options=_TOKENS | {"max_tokens": 50_000, "length": "blob"}),
    "tokens-of-a-number": Case(
        _table, options=_TOKENS | {"max_tokens": 240, "length": "id", "batch_size": 9}
    ),
    "mixture": Case(_mixture()),
    "mixture-weights": Case(_mixture(weights=[3, 1])),
    "mixture-total": Case(_mixture(weights=[1, 2], total=150)),
    "mixture-tokens": Case(_mixture(weights=[3, 1]), options=_TOKENS),
}


def start(case, data):
    """The batches of each rank up to the save, and the state there."""
    before, states = [], []
    for rank in range(SAVING_RANKS):
        loader = case.loader(data, rank, SAVING_RANKS)
        loader.set_epoch(SAVED_EPOCH)
        batches = iter(loader)
        before.append(case.text_of(next(batches) for _ in range(case.steps_before_save)))
        states.append(loader.state_dict())
    assert all(state == states[0] for state in states)
    return before, states[0]


def resume(case, data, state, world_size):
    """For each rank, the rest of the saved epoch, and the whole of the next."""
    ranks = []
    for rank in range(world_size):
        loader = case.loader(data, rank, world_size)
        loader.load_state_dict(state)
        ranks.append([case.text_of(loader) for _ in range(2)])
    return ranks
