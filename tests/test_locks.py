"""Clang checks only the locks of base/mutex.h, so no code may use another kind."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
UNCHECKED = re.compile(r"std::(\w*mutex|condition_variable\w*|\w+_lock|lock_guard)\b")


def test_only_base_mutex_names_the_standard_locks():
    paths = [path for folder in ("src", "python/src") for path in (ROOT / folder).rglob("*")]
    sources = [path for path in paths if path.suffix in (".h", ".cc")]
    users = [path.relative_to(ROOT) for path in sources if UNCHECKED.search(path.read_text())]
    # The bindings may include nothing from src/, and this one has to wait for Python's threads.
    assert users == [Path("src/base/mutex.h"), Path("python/src/url_calls.cc")]
