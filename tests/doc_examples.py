"""Finds the examples in the manual, and runs its command lines."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
# Their examples need servers, so tests/peers/buckets and tests/peers/ray run them.
OBJECT_STORAGE = ROOT / "docs/object-storage.md"
SCALE = ROOT / "docs/scale.md"
# Its examples are parts of the programs that tests/peers/trainers runs.
TRAINERS = ROOT / "docs/guides/trainers.md"
# Each is one training program with checkpoints, which tests/test_guides.py stops and resumes.
JOB_GUIDES = [
    ROOT / f"docs/guides/{job}.md" for job in ("language-models", "vision", "robots", "tabular")
]


def fences(page):
    """(language, text) of each fenced block."""
    return re.findall(r"^```(\S*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def blocks(page, language):
    return [text for named, text in fences(page) if named == language]


def commands(page):
    """The lines that call our command."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if re.search(r"(^|\| )recordmill ", line)]


def run_commands(lines, folder):
    """Those that follow a file stop at its end."""
    define = f'recordmill() {{ "{sys.executable}" -m recordmill "$@"; }}'
    script = re.sub(r" --idle-timeout \d+", "", "\n".join([define, *lines]))
    call = ["bash", "-euxo", "pipefail", "-c", script.replace(" -f ", " -f --idle-timeout 0 ")]
    done = subprocess.run(call, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
