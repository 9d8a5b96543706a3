"""The ways to run a peer, and the best result among them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from harness.trial import Result

# glibc then keeps freed memory, so that a peer's batches do not fault in fresh pages every time.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(1 << 30), "MALLOC_TRIM_THRESHOLD_": str(1 << 32)}


@dataclass(frozen=True)
class Setting:
    """One way to run a peer."""

    name: str
    arguments: dict[str, Any] = field(default_factory=dict)  # For the contestant's function.
    variables: dict[str, str] = field(default_factory=dict)  # For its process's environment.

    def with_malloc(self) -> "Setting":
        return Setting(f"{self.name}, malloc", self.arguments, self.variables | KEEP_FREED_MEMORY)


def with_and_without_malloc(settings: Iterable[Setting]) -> list[Setting]:
    return [variant for setting in settings for variant in (setting, setting.with_malloc())]


DEFAULTS = with_and_without_malloc([Setting("defaults")])

# `readers.TfData` explains the three pipelines.
TF_SERIAL = with_and_without_malloc(
    Setting(pipeline, {"pipeline": pipeline}) for pipeline in ("defaults", "one thread")
)
TF_DATA = [*TF_SERIAL, Setting("AUTOTUNE", {"pipeline": "AUTOTUNE"}).with_malloc()]


@dataclass(frozen=True)
class Best:
    rate: float
    setting: str
    result: Result


@dataclass
class Search:
    """A peer's results, by the name of the setting that gave each."""

    results: dict[str, Result]

    def per_cpu(self, timing: str = "") -> Best:
        """The setting that handles the most items per CPU-second."""
        return self._best({name: run[timing].per_cpu for name, run in self.results.items()})

    def per_wall(self, timing: str = "") -> Best:
        """The setting that handles the most items per second of wall time."""
        return self._best({name: run[timing].per_wall for name, run in self.results.items()})

    def least_peak_mb(self) -> float:
        return min(run.peak_mb for run in self.results.values())

    def _best(self, rates: dict[str, float]) -> Best:
        name = max(rates, key=rates.__getitem__)
        return Best(rates[name], name, self.results[name])
