"""The order of layers that docs/architecture.md describes."""

import ast
import graphlib
import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
LAYERS = ["base", "io", "codecs", "columns", "images", "features", "contracts", "index", "source"]
LAYERS += ["flame", "payloads", "formats", "layouts", "views", "packing", "dataset", "stream"]
LAYERS += ["order", "loader", "writer", "report", "cli"]


def includes(folder):
    """(file, included path) for all but tests, which may use any layer."""
    for path in sorted((ROOT / folder).rglob("*")):
        if path.suffix in (".h", ".cc") and not re.search("_(test|fuzz|benchmark)$", path.stem):
            for included in re.findall(r'^#include "(.+/.+)"', path.read_text(), re.MULTILINE):
                yield path.relative_to(ROOT), included


def test_a_layer_includes_only_those_before_it():
    for path, included in includes("src"):
        own, other = path.parts[1], included.split("/")[0]
        if own != "testing" and other != "recordmill":
            assert LAYERS.index(other) <= LAYERS.index(own), f"{path} includes {included}"


def test_only_the_registry_leads_to_a_format():
    for path, included in includes("src"):
        if included.startswith("formats/") and path.parts[1] not in ("formats", "testing"):
            assert included == "formats/registry.h", f"{path} includes {included}"


def test_public_headers_and_bindings_need_nothing_from_src():
    for path, included in [*includes("include"), *includes("python/src")]:
        assert included.startswith("recordmill/"), f"{path} includes {included}"


def test_the_command_reads_data_through_the_public_headers_alone():
    for path, included in includes("src/cli"):
        layer = included.split("/")[0]
        assert layer in ("recordmill", "cli", "base") or included == "columns/json.h", path


def package_imports():
    """The modules that each module of the Python package imports, inside functions too."""
    files = {
        ".".join(path.relative_to(ROOT / "python").with_suffix("").parts): path
        for path in (ROOT / "python/recordmill").rglob("*.py")
    }
    files = {module.removesuffix(".__init__"): path for module, path in files.items()}
    graph = {module: set() for module in files}
    for module, path in files.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                graph[module].update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                for alias in node.names:
                    member = f"{node.module}.{alias.name}"
                    is_module = member in files or member == "recordmill._core"
                    graph[module].add(member if is_module else node.module)
    return graph


def test_the_python_package_has_no_import_cycle():
    graph = package_imports()
    assert "recordmill._map" in graph["recordmill._dataset"]  # Imported inside a method.
    graphlib.TopologicalSorter(graph).prepare()  # Raises CycleError, which names the cycle.
