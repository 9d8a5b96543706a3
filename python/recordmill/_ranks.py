"""Which rank a loader reads for. Nothing here imports a framework.

A loader's ranks are *settled* if they were given, if a process group existed when it was made, or
once it has been asked for a batch. Until then they follow the group that exists at each use, since
trainers start their groups after the user has made the loader.
"""

import os
import sys
from typing import Any, Literal, NamedTuple

from recordmill import _core
from recordmill._arguments import whole_number
from recordmill._errors import ArgumentError, warn
from recordmill._lock import OwnerLock

Move = Literal["load_state", "remix", "set_epoch"]


class Ranks(NamedTuple):
    rank: int
    world_size: int


ALONE = Ranks(0, 1)


def _says(module: Any, question: str) -> bool:
    """Calls a framework's query. Returns False if an old version of the framework lacks it."""
    return hasattr(module, question) and bool(getattr(module, question)())


def group_ranks() -> Ranks | None:
    """Returns the ranks of torch.distributed or of JAX, if either is initialised."""
    group: Any = sys.modules.get("torch.distributed")
    if group is not None and group.is_available() and group.is_initialized():
        return Ranks(group.get_rank(), group.get_world_size())
    if (jax := sys.modules.get("jax")) is None:
        return None
    # On a TPU pod, JAX finds the other processes by itself when its backend starts.
    started = _says(sys.modules.get("jax._src.xla_bridge"), "backends_are_initialized")
    joined = _says(getattr(jax, "distributed", None), "is_initialized")
    if joined or (started and jax.process_count() > 1):
        return Ranks(jax.process_index(), jax.process_count())
    return None


def current_worker() -> Any:
    """The DataLoader worker that this process is, or None."""
    data = sys.modules.get("torch.utils.data")
    return data.get_worker_info() if data is not None else None


def _several(variable: str) -> str | None:
    count = os.environ.get(variable, "")
    return None if count in ("", "0", "1") else count


def _refuse_launcher() -> None:
    """Raises if a launcher started several processes. Call it only where there is no group."""
    if launched := _several("WORLD_SIZE"):
        raise ArgumentError(
            f"WORLD_SIZE is {launched} but torch.distributed is not initialised, so every "
            "process would read all records; initialise it first, or give rank and world_size"
        )


def _warn_of_tasks() -> None:
    """Warns if SLURM or MPI started several tasks with no group. They may be independent jobs."""
    for variable in ("SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE"):
        if tasks := _several(variable):
            warn(
                f"{variable} is {tasks} but no process group is initialised, so each task reads "
                "all records. If the tasks train together, initialise torch.distributed or "
                "jax.distributed first, or give rank and world_size. If not, give world_size=1"
            )
            return


def settled_ranks(rank: int | None, world_size: int | None) -> Ranks | None:
    """The ranks of a new loader with these arguments, or None if a group may still decide them."""
    if rank is None and world_size == 1:
        rank = 0
    if rank is None or world_size is None:
        if (group := group_ranks()) is not None:
            rank = group.rank if rank is None else rank
            world_size = group.world_size if world_size is None else world_size
        elif world_size is not None:
            whole_number("world_size", world_size, 1)
            raise ArgumentError(f"world_size={world_size} needs `rank` too")
        elif rank is None:
            if "MASTER_ADDR" not in os.environ:  # Without it, the launcher can form no group.
                _refuse_launcher()
            return None
        else:
            _refuse_launcher()
            world_size = 1
    return Ranks(whole_number("rank", rank), whole_number("world_size", world_size, 1))


class History(NamedTuple):
    """All that a pickled loader needs besides its arguments."""

    moves: list[tuple[Move, Any]]
    ranks: Ranks  # At the time of pickling.
    settled_alone_in: int | None


class RankedCore:
    """The core's loader, remade for other ranks whenever unsettled ranks change."""

    def __init__(self, core: _core.Loader, settled: Ranks | None) -> None:
        """`core` was made for the settled ranks, or for ALONE."""
        self._core = core
        self._ranks = settled or ALONE
        self.settled = settled is not None
        # The calls to repeat on a remade core. A state is loaded from its own text each time,
        # since loading fits it to the world size.
        self._moves: list[tuple[Move, Any]] = []
        # The process in which a first batch settled the ranks for want of a group, if one did.
        self._settled_alone_in: int | None = None
        # A spawned DataLoader worker has no group, and reads for the rank that sent it the loader.
        self._senders_ranks: Ranks | None = None
        self._lock = OwnerLock("loader", reentrant=True)

    def _group(self) -> Ranks | None:
        return group_ranks() or (self._senders_ranks if current_worker() else None)

    def latest(self) -> _core.Loader:
        """Returns the core without checking the ranks, for queries that do not depend on them."""
        return self._core

    def core(self) -> _core.Loader:
        if self.settled:
            return self._core
        with self._lock.usable():
            ranks = self._group() or ALONE
            if not self.settled and ranks != self._ranks:
                core = self._core.on_rank(*ranks)
                for method, argument in self._moves:
                    getattr(core, method)(argument)
                self._core, self._ranks = core, ranks
            return self._core

    def ranks(self) -> Ranks:
        """Raises where a launcher has started several processes and there is no group yet."""
        if not self.settled and self._group() is None:
            _refuse_launcher()
        self.core()
        return self._ranks

    def move(self, method: Move, argument: Any) -> None:
        if self.settled:
            getattr(self._core, method)(argument)
            return
        with self._lock.usable():
            getattr(self.core(), method)(argument)
            earlier = self._moves if method == "set_epoch" else []
            self._moves = [*earlier, (method, argument)]

    def settle(self) -> _core.Loader:
        """Fixes the ranks for good, and returns the core for them."""
        if self.settled:
            self._check_late_group()
            return self._core
        with self._lock.usable():
            self.ranks()
            if self._group() is None:
                _warn_of_tasks()
                self._settled_alone_in = os.getpid()
            self.settled = True
            return self._core

    def _check_late_group(self) -> None:
        group = None if self._settled_alone_in is None else group_ranks()
        if group is None or group.world_size == 1:
            return
        message = (
            "this loader gave its first batch before the process group existed, so each of the "
            f"{group.world_size} ranks would read all records. To look at a batch beforehand, use "
            "another loader. If each rank is to read everything, give world_size=1"
        )
        # In a copy that each rank was sent it is surely a mistake. Elsewhere it may be meant.
        if self._settled_alone_in != os.getpid():
            raise ArgumentError(message)
        warn(message)

    def restarted(self) -> "RankedCore":
        """Returns an independent copy on the same ranks, at the start of epoch 0."""
        ranks = self.ranks()
        return RankedCore(self._core.on_rank(*ranks), ranks)

    def history(self) -> History:
        core = self.core()
        if self.settled:
            return History([("load_state", core.save_state())], self._ranks, self._settled_alone_in)
        return History(self._moves, self._ranks, None)

    def replay(self, history: History) -> None:
        self._settled_alone_in = history.settled_alone_in
        self._senders_ranks = None if history.ranks == ALONE else history.ranks
        for method, argument in history.moves:
            self.move(method, argument)
