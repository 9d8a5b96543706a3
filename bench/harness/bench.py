"""What a suite is given: data, contestants in processes of their own, and tables."""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import workloads
from harness.headline import Headline, Place
from harness.offline import INSTALLER_ENVIRONMENT
from harness.settings import DEFAULTS, Search, Setting
from harness.table import Table, number
from harness.trial import Result, Trial

ROOT = Path(__file__).resolve().parents[2]


def _write_workload(trial: Trial, folder: str, name: str) -> None:
    workloads.write(Path(folder), name)


@dataclass
class Bench:
    data: Path
    peers: Path
    scratch: Path  # Removed after the suite.
    only: list[str] = field(default_factory=list)
    reuse_peers: bool = False
    tables: list[Table] = field(default_factory=list)
    headlines: list[Headline] = field(default_factory=list)

    def wants(self, case: str) -> bool:
        """Whether ONLY names this case, or names none."""
        return not self.only or case in self.only

    def table(
        self, title: str, columns: list[str], note: str = "", published: bool = True
    ) -> Table:
        self.tables.append(Table(title, columns, note, published))
        return self.tables[-1]

    def headline(
        self,
        job: str,
        ours: float,
        peers: dict[str, float],
        place: Place = Place.SUMMARY,
        unit: str = "records per CPU-second",
    ) -> None:
        """Compares our rate with that of the fastest of `peers`, for the summary table."""
        peer = max(peers, key=peers.__getitem__)
        self.headlines.append(Headline(job, unit, float(ours), peer, float(peers[peer]), place))

    def python(self, env: str | None) -> str:
        """The interpreter of requirements/peers/`env`.txt, installed if need be, or our own."""
        if env is None:
            return sys.executable
        requirements = ROOT / "requirements" / "peers" / f"{env}.txt"
        install = [ROOT / "scripts" / "python-env.sh", self.peers / env, requirements]
        subprocess.run(install, check=True, env=INSTALLER_ENVIRONMENT)
        return str(self.peers / env / "bin" / "python")

    def program(self, target: str) -> str:
        """Builds a C++ program, such as a *_benchmark.cc, and gives its path."""
        build = ROOT / os.environ.get("BUILD", "build/release")
        subprocess.run(["ninja", "--quiet", "-C", build, target], check=True)
        return str(build / target)

    def measure(
        self, contestant: Callable[..., None], env: str | None = None, **arguments: Any
    ) -> Result:
        """Calls `contestant(trial, **arguments)` in a new process. Arguments travel as JSON."""
        return self._run(contestant, env, arguments)

    def search(
        self,
        peer: Callable[..., None],
        env: str | None = None,
        settings: list[Setting] = DEFAULTS,
        **arguments: Any,
    ) -> Search:
        """Measures a peer once per setting, each time in a new process."""
        results = {}
        for setting in settings:
            result = self._run_peer(peer, env, arguments | setting.arguments, setting.variables)
            rates = ", ".join(number(timing.per_cpu) for timing in result.timings.values())
            print(f"{peer.__name__} ({setting.name}): {rates} per CPU-second", file=sys.stderr)
            results[setting.name] = result
        return Search(results)

    def same_values(self, *contestants: Result | Search) -> None:
        """Stops the suite unless all, under every setting, gave the same to `Trial.delivered`."""
        values = []
        for contestant in contestants:
            runs = contestant.results.values() if isinstance(contestant, Search) else [contestant]
            values += [run.values for run in runs]
        if values[0] is None or any(other != values[0] for other in values):
            raise SystemExit("The contestants' values differ:\n" + "\n".join(map(str, values)))

    def generate(
        self, name: str, writer: Callable[..., None], env: str | None = None, /, **arguments: Any
    ) -> Path:
        """The data folder `name`, which `writer(trial, folder, **arguments)` fills once."""
        folder = self.data / name
        self.data.mkdir(parents=True, exist_ok=True)
        with (self.data / f".{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.exists():
                print(f"Generating {folder}", file=sys.stderr)
                with tempfile.TemporaryDirectory(dir=self.data) as work:
                    partial = Path(work) / name
                    partial.mkdir()
                    self._run(writer, env, {"folder": partial, **arguments})
                    partial.rename(folder)
        return folder

    def workload(self, name: str, gzip: bool = False) -> list[str]:
        """The shards of one of `workloads.WORKLOADS`."""
        folder = self.generate(name, _write_workload, "tensorflow", name=name)
        return workloads.shard_paths(folder, name, gzip)

    def cases(self, names: list[str] = workloads.CASES) -> dict[str, list[str]]:
        """The shards of each wanted case, such as "tokens" or "tokens-gzip"."""
        return {
            case: self.workload(case.removesuffix("-gzip"), case.endswith("-gzip"))
            for case in filter(self.wants, names)
        }

    def _run_peer(
        self, peer: Callable[..., None], env: str | None, arguments: Any, variables: dict[str, str]
    ) -> Result:
        if not self.reuse_peers:
            return self._run(peer, env, arguments, variables)
        call = repr((peer.__module__, peer.__name__, env, arguments, variables))
        kept = self.data / "peer-results" / f"{hashlib.sha256(call.encode()).hexdigest()}.json"
        if not kept.exists():
            self._run(peer, env, arguments, variables)
            kept.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(self.scratch / "result.json", kept)
        return Result.load(kept)

    def _run(
        self,
        function: Callable[..., None],
        env: str | None,
        arguments: Any,
        variables: dict[str, str] | None = None,
    ) -> Result:
        job = {"module": function.__module__, "function": function.__name__, "arguments": arguments}
        job_path = self.scratch / "job.json"
        job_path.write_text(json.dumps(job, default=os.fspath))
        command = [self.python(env), "-m", "harness.trial", job_path]
        environment = os.environ | (variables or {})
        run = subprocess.run(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        if run.returncode != 0:
            sys.stderr.buffer.write(run.stdout)
            raise SystemExit(f"{function.__name__} failed with status {run.returncode}")
        return Result.load(self.scratch / "result.json")
