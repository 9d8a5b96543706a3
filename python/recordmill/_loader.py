"""The loader, which delivers batches epoch after epoch."""

import functools
import json
import sys
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn, Protocol

import pyarrow as pa

from recordmill import _core, _lightning, _wrappers
from recordmill._arguments import flag, optional_number, refuse_unknown, whole_number
from recordmill._batches import Presenter
from recordmill._display import column_list
from recordmill._errors import ArgumentError, ArgumentTypeError, Damage
from recordmill._loader_options import LoaderOptions, core_options, memory_of, seed_of, threads_of
from recordmill._pass import ColumnSteps, Endless, Pass, PlainSteps, Stages, Steps, Timers
from recordmill._ranks import ALONE, History, RankedCore, current_worker, settled_ranks
from recordmill._source_transforms import SourceTransforms
from recordmill._tensors import pinner


class Data(Protocol):
    """What a loader reads: a data set or a mixture."""

    @property
    def _core(self) -> _core.Dataset | _core.Mixture: ...
    @property
    def schema(self) -> pa.Schema: ...
    def __len__(self) -> int: ...
    def _transforms_for(self, options: LoaderOptions) -> SourceTransforms | None:
        """Returns what transforms each source's rows and joins them, if the sources need that."""


class Loader:
    """Delivers one rank's batches. `Dataset.batches` makes one, and describes the options.

    Each loop over a loader is one epoch, and the next loop is the next epoch. After a `break`,
    the next loop starts the same epoch again. To resume in the middle of an epoch, use
    `state_dict` and `load_state_dict`.
    """

    batch_sampler = None  # Lightning expects it of anything that has a `sampler`.

    def __init__(self, data: Data, batch_size: int | None, options: LoaderOptions) -> None:
        refuse_unknown(options, LoaderOptions)
        self._data, self._batch_size, self._options = data, batch_size, options.copy()
        self._transform = options.get("transform")
        self._workers = optional_number("workers", options.get("workers"), 0, 1024) or 0
        if self._transform is not None and not callable(self._transform):
            raise ArgumentTypeError("transform must be a function of (batch, rng)")
        self._source_transforms = data._transforms_for(options)
        if self._workers and self._transform is None and self._source_transforms is None:
            raise ArgumentError(
                "workers are processes for `transform`, but none was given; to read faster, set "
                "`threads`"
            )
        self._pin_memory = flag("pin_memory", options.get("pin_memory"))
        self._present = Presenter(options.get("output", "numpy"), options.get("fill"))
        settled = settled_ranks(options.get("rank"), options.get("world_size"))
        fill = {} if self._source_transforms else self._present.fills_for_core(data.schema)
        self._filled_by_core = set(fill)
        core = _core.loader(data._core, core_options(batch_size, options, settled or ALONE, fill))
        self._ranked = RankedCore(core, settled)
        if self._source_transforms is None:
            self._present.prepare(self.schema, options.get("padded"))
        self._timers = Timers()
        self._made_in_worker = current_worker() is not None

    def __reduce__(self) -> tuple[Any, ...]:
        history, options = self._ranked.history(), self._options.copy()
        if self._ranked.settled:
            options["rank"], options["world_size"] = history.ranks
        return Loader, (self._data, self._batch_size, options), history

    def __setstate__(self, state: History | Mapping[str, Any]) -> None:
        if isinstance(state, History):
            self._ranked.replay(state)
        else:
            self.load_state_dict(state)  # The first release pickled the state alone.

    def __repr__(self) -> str:
        tokens = self._options.get("max_tokens")
        size = f"{self._batch_size} rows" if tokens is None else f"up to {tokens} tokens"
        order = "shuffled" if self._options.get("shuffle") else "in order"
        ranks = f", rank {self.rank} of {self.world_size}" if self._ranked.settled else ""
        columns = (
            "transformed columns" if self._source_transforms else column_list(self.schema.names)
        )
        return (
            f"<Loader: {len(self._data)} rows of {columns}, {order}, "
            f"{size} per batch, epoch {self.epoch}{ranks}>"
        )

    def __len__(self) -> int:
        """Returns the number of steps in the whole current epoch. It is the same on every rank."""
        return self._on_ranks().size()

    def steps_in(self, epoch: int) -> int:
        """Returns the number of steps in that epoch. Epochs differ only under `max_tokens`."""
        return self._on_ranks().steps_in(whole_number("epoch", epoch))

    def steps_left(self) -> int:
        """Returns the steps of the next loop, which are fewer than `len` after a resume."""
        return self._on_ranks().steps_left()

    @property
    def _steps_vary(self) -> bool:
        """Whether the number of steps may differ from epoch to epoch."""
        return self._options.get("max_tokens") is not None and (
            bool(self._options.get("shuffle")) or isinstance(self._data._core, _core.Mixture)
        )

    def _on_ranks(self) -> _core.Loader:
        self._ranked.ranks()
        return self._ranked.core()

    @property
    def rank(self) -> int:
        """The number of this process among those that share the data, from 0."""
        return self._ranked.ranks().rank

    @property
    def world_size(self) -> int:
        """The number of processes that share the data."""
        return self._ranked.ranks().world_size

    @functools.cached_property
    def schema(self) -> pa.Schema:
        """The columns as they are read: before `fill`, `padded` and `transform` change them."""
        read = pa.schema(self._ranked.latest().schema())
        if self._source_transforms is None:
            if not (filled := self._filled_by_core):
                return read
            fields = [f.with_nullable(True) if f.name in filled else f for f in read]
            return pa.schema(fields, read.metadata)
        if images := self._options.get("images"):
            # The transforms expect what the recipes give, so they have to be tried on a batch.
            sample: LoaderOptions = {"images": images, "output": "arrow", "world_size": 1}
            joined = next(iter(Loader(self._data, 1, sample))).schema
        else:
            joined = self._data.schema
        return joined.append(read.field("_valid")) if "_valid" in read.names else joined

    @property
    def epoch(self) -> int:
        """The current epoch, from 0. It advances when the last batch of an epoch is delivered."""
        return self._ranked.latest().epoch()

    @property
    def sampler(self) -> "Loader":
        """The loader itself, because trainers call `loader.sampler.set_epoch`."""
        return self

    @functools.cached_property  # Unlike a property, it lets a program set the attribute.
    def dataset(self) -> NoReturn:
        """Raises AttributeError, with advice for users of Accelerate's `skip_first_batches`."""
        raise AttributeError(
            "a Loader has no `dataset`, and needs no skip_first_batches: after load_state_dict() "
            f"the next loop starts at the next batch. {_wrappers.USE_THE_ADAPTER}"
        )

    @property
    def skipped(self) -> list[Damage]:
        """The damaged ranges that `on_error="skip"` has left out so far."""
        return [Damage(*fields) for fields in self._ranked.latest().skipped()]

    def stats(self) -> dict[str, float]:
        """Returns this rank's totals so far, to show whether the loader is the bottleneck.

        `batches`, `rows` and `bytes` count what was delivered. `wait_seconds` is the time that
        your loop waited for batches. `read_seconds`, `decode_seconds` and `transform_seconds` are
        summed over threads, so they can exceed the time of the run.
        """
        core = self._ranked.latest().stats()
        return {
            "batches": core.batches,
            "rows": core.rows,
            "bytes": core.bytes,
            "wait_seconds": self._timers.wait,
            "read_seconds": core.read_seconds,
            "decode_seconds": core.decode_seconds,
            "transform_seconds": self._timers.transform,
        }

    def set_epoch(self, epoch: int) -> None:
        """Moves to the start of that epoch. Naming the current epoch keeps a loaded state."""
        epoch = whole_number("epoch", epoch)
        if not _lightning.start_epoch(self, epoch, sys._getframe().f_back):
            self._ranked.move("set_epoch", epoch)

    def state_dict(self) -> dict[str, Any]:
        """Returns the position after the last delivered batch, to be saved with a checkpoint.

        The state is plain JSON data and is the same on every rank, so one rank can save it.
        """
        return dict(json.loads(self._ranked.core().save_state()))

    def load_state_dict(self, state: Mapping[str, Any], remix: bool = False) -> None:
        """Makes the next loop continue where `state` was saved, on any number of ranks.

        Raises `Error` if the data or the options that decide the order have changed.

        Args:
            state: A result of `state_dict`.
            remix: Allows a mixture to differ from the saved one in weights, total and sources. A
                new epoch then begins, in which each remaining source continues where it was.
        """
        if not isinstance(state, Mapping):
            raise ArgumentTypeError(
                f"a state is the dict from state_dict(), not {type(state).__name__}"
            )
        text = json.dumps(dict(state), default=int)
        self._ranked.move("remix" if flag("remix", remix) else "load_state", text)

    def __iter__(self) -> Iterator[Any]:
        if (caller := sys._getframe().f_back) is not None:
            if _wrappers.under_accelerate(caller):
                _wrappers.refuse_second_split(self, caller)
            if self._steps_vary:
                _wrappers.refuse_fixed_count(caller)
        if current_worker() is not None:
            _wrappers.refuse_duplicates(self._ranked.ranks())
            if not self._made_in_worker:
                _wrappers.warn_of_copy()
        return Pass(self._start_pass, self._timers)

    def forever(self) -> Iterator[Any]:
        """Yields batches without end, across epochs, starting after the last one delivered."""
        if self._ranked.settled:
            self.load_state_dict(self.state_dict())
        return Endless(self.__iter__)

    def _start_pass(self) -> tuple[_core.Pass, Steps]:
        core = _core.Pass(self._ranked.settle())
        pin = pinner() if self._pin_memory else None
        transform = self._source_transforms or self._transform
        if transform is None and pin is None:
            maker = self._present.sole_maker()
            return core, ColumnSteps(core, maker) if maker else PlainSteps(core, self._present)
        from recordmill._transform import TransformedSteps  # It imports multiprocessing.

        stages = Stages(transform, pin, self._workers, self._timers)
        threads = threads_of(self._options) or min(self._ranked.core().threads(), 8)
        seed, memory = seed_of(self._options), memory_of(self._options)
        present = self._source_transforms.split if self._source_transforms else self._present
        return core, TransformedSteps(core, present, stages, seed, threads, memory)

    def _steps(self) -> Iterator[_core.Batch]:
        """Returns the next epoch's batches as the core gives them, without presenting them."""
        core = _core.Pass(self._ranked.settle())
        return Pass(lambda: (core, PlainSteps(core, lambda batch: batch)), self._timers)

    def _restarted(self) -> "Loader":
        """Returns an independent loader with the same batches, at the start of epoch 0."""
        other = object.__new__(Loader)
        vars(other).update(vars(self), _ranked=self._ranked.restarted())
        return other

    def _one_by_one(self) -> "Loader":
        """Returns a loader of all records in file order, one per batch, in this loader's form."""
        form = ("output", "fill", "padded", "images", "transform")
        options: Any = {name: value for name, value in self._options.items() if name in form}
        return Loader(self._data, 1, options | {"world_size": 1, "threads": 1})
