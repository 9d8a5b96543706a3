"""Batches, epoch after epoch."""

import functools
import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypedDict

import pyarrow as pa

from recordmill import _core
from recordmill._arguments import (
    byte_size,
    choice,
    flag,
    optional_number,
    refuse_unknown,
    text,
    whole_number,
)
from recordmill._batches import Fill, Output, Presenter
from recordmill._distributed import (
    current_worker,
    mark_iterable,
    refuse_duplicates,
    resolve_ranks,
    warn_of_copy,
)
from recordmill._errors import ArgumentError, ArgumentTypeError, Damage
from recordmill._pass import Pass, PlainSteps

if TYPE_CHECKING:
    from recordmill._dataset import Dataset
    from recordmill._mixture import Mixture
    from recordmill._transform import Transform

_WHOLE_DATA = 2**64 - 1


class LoaderOptions(TypedDict, total=False):
    shuffle: bool
    seed: int
    rank: int | None
    world_size: int | None
    last: Literal["keep", "drop", "pad"]
    lanes: int | None
    window: int | str | None
    threads: int | None
    memory: int | str | None
    output: Output
    fill: Fill
    transform: "Transform | None"
    workers: int
    max_tokens: int | None
    length: str | None


class Loader:
    """One rank's batches. Each loop over it is one epoch, and the next loop the next."""

    batch_sampler = None  # Lightning expects it of anything that has a `sampler`.

    def __init__(
        self, data: "Dataset | Mixture", batch_size: int | None, options: LoaderOptions
    ) -> None:
        refuse_unknown(options, LoaderOptions)
        if batch_size is None and options.get("max_tokens") is None:
            raise ArgumentError("give batch_size, or max_tokens and length")
        self._transform = options.get("transform")
        self._workers = optional_number("workers", options.get("workers"), 0, 1024) or 0
        if self._transform is not None and not callable(self._transform):
            raise ArgumentTypeError("transform must be a function of (batch, rng)")
        if self._workers and self._transform is None:
            raise ArgumentError("workers are processes for `transform`; reading has `threads`")
        self.rank, self.world_size = resolve_ranks(options.get("rank"), options.get("world_size"))
        self._arguments = (
            data,
            batch_size,
            {**options, "rank": self.rank, "world_size": self.world_size},
        )
        self._seed = whole_number("seed", options.get("seed", 0), 0, 2**64 - 1)
        self._threads = optional_number("threads", options.get("threads"), 1, 1024)
        self._present = Presenter(options.get("output", "numpy"), options.get("fill"))
        window = options.get("window")
        settings = _core.LoaderOptions(
            batch_size=optional_number("batch_size", batch_size, 1) or 0,
            shuffle=flag("shuffle", options.get("shuffle")),
            seed=self._seed,
            rank=self.rank,
            world_size=self.world_size,
            last=choice("last", options.get("last", "keep"), ("keep", "drop", "pad")),
            lanes=optional_number("lanes", options.get("lanes"), 1),
            window=_WHOLE_DATA if window == "all" else byte_size("window", window),
            threads=self._threads,
            memory=byte_size("memory", options.get("memory")),
            max_tokens=optional_number("max_tokens", options.get("max_tokens"), 1),
            length=text("length", options.get("length")),
        )
        self._core = _core.loader(data._core, settings)
        self._present.check(self.schema)
        self._made_in_worker = current_worker() is not None
        mark_iterable(Loader)

    def __reduce__(self) -> tuple[Any, ...]:
        return Loader, self._arguments, self.state_dict()

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        self.load_state_dict(state)

    def __len__(self) -> int:
        """The steps of a whole epoch; the same on every rank."""
        return self._core.size()

    @functools.cached_property
    def schema(self) -> pa.Schema:
        return pa.schema(self._core.schema())

    @property
    def epoch(self) -> int:
        return self._core.epoch()

    @property
    def sampler(self) -> "Loader":
        """The loader itself: trainers look for `set_epoch` here."""
        return self

    @property
    def skipped(self) -> list[Damage]:
        """What on_error="skip" has left out so far."""
        return [Damage(*fields) for fields in self._core.skipped()]

    def set_epoch(self, epoch: int) -> None:
        """Goes to the start of that epoch. Naming the current one keeps a loaded state."""
        self._core.set_epoch(whole_number("epoch", epoch))

    def state_dict(self) -> dict[str, Any]:
        """The place after the last delivered batch: plain JSON data, the same on every rank."""
        return dict(json.loads(self._core.save_state()))

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next loop go on from there, on any world size."""
        if not isinstance(state, Mapping):
            raise ArgumentTypeError(
                f"a state is the dict from state_dict(), not {type(state).__name__}"
            )
        self._core.load_state(json.dumps(dict(state), default=int))

    def __iter__(self) -> Iterator[Any]:
        refuse_duplicates(self.rank, self.world_size)
        if not self._made_in_worker:
            warn_of_copy()
        core = _core.Pass(self._core)
        if self._transform is None:
            return Pass(core, PlainSteps(core, self._present))
        from recordmill._transform import TransformedSteps

        steps = TransformedSteps(
            core, self._present, self._transform, self._seed, self._threads, self._workers
        )
        return Pass(core, steps)

    def _steps(self) -> Iterator[_core.Batch]:
        core = _core.Pass(self._core)
        return Pass(core, PlainSteps(core, lambda batch: batch))
