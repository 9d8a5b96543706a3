"""The benchmarks' harness: what it prints, what it times, and what `make bench-docs` writes."""

import json
import shutil
import threading
import time
from dataclasses import asdict
from xml.etree import ElementTree

import pytest

from harness.bench import ROOT, Bench
from harness.headline import Place
from harness.table import Goal, Table
from harness.trial import Trial
from publish import publish
from suites.scaling import thread_counts

PAGE = "Intro\n<!-- summary -->\n<!-- /summary -->\n<!-- b -->\n<!-- /b -->\nBy hand\n"
README = "Above\n<!-- headline -->\nstale\n<!-- /headline -->\nBelow\n"


class Site:
    """A checkout with a page and a README, and a folder for results."""

    def __init__(self, root):
        self.root, self.results = root, root / "results"
        (root / "docs").mkdir()
        (root / "docs/performance.md").write_text(PAGE)
        (root / "docs/performance.json").write_text("{}")
        (root / "README.md").write_text(README)

    def publish(self, name, hardware, *headlines):
        """Publishes one suite, in the absence of any other suite's results."""
        bench = Bench(self.root, self.root, self.root)
        bench.table(f"Rates of {name}", ["Data", "Ratio"]).row("x", Goal(1.5, at_least=7))
        bench.table("A check", ["Data"], published=False).row("x")
        for headline in headlines:
            bench.headline(*headline)
        saved = {"about": f"Suite {name}, whole\n\nThe method.\n", "hardware": hardware}
        saved["tables"] = [*map(asdict, bench.tables)]
        saved["headlines"] = [*map(asdict, bench.headlines)]
        shutil.rmtree(self.results, ignore_errors=True)
        self.results.mkdir()
        (self.results / f"{name}.json").write_text(json.dumps(saved))
        assert publish(self.results, self.root) == [name]

    def read(self, path):
        return (self.root / path).read_text()

    def rows(self, path, block):
        text = self.read(path).split(f"<!-- {block} -->")[1].split(f"<!-- /{block} -->")[0]
        lines = [line for line in text.splitlines() if line.startswith("|")][2:]
        return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def test_targets_are_printed_but_not_published(site):
    table = Table("Rates", ["Ratio", "Peak"])
    table.row(Goal(1.5, at_least=7), Goal(90, at_most=100, unit="MB"))
    assert "| 1.5x (≥ 7x: **missed**) | 90 MB (≤ 100 MB: met) |" in table.markdown()

    site.publish("b", "a CPU")
    assert site.rows("docs/performance.md", "b") == [["x", "1.5x"]]
    assert "A check" not in site.read("docs/performance.md")


def test_publishing_a_suite_replaces_only_its_rows_and_its_section(site):
    site.publish("a", "old CPU", ("reading", 3000, {"slow": 100, "fast": 1000}))
    site.publish("b", "old CPU", ("dropped", 1, {"p": 1}), ("writing", 2, {"p": 1}))
    section_a = site.read("docs/performance.md").split("<!-- a -->")[1]
    site.publish("b", "new CPU", ("writing", 8, {"p": 2}))

    unit = "records per CPU-second"
    assert site.rows("docs/performance.md", "summary") == [
        ["[Writing](#suite-b-whole)", unit, "8", "p", "2", "4x", "A"],
        ["[Reading](#suite-a-whole)", unit, "3k", "fast", "1k", "3x", "B"],
    ]
    page = site.read("docs/performance.md")
    assert "- Machine A: new CPU\n- Machine B: old CPU\n" in page
    assert page.startswith("Intro\n")
    assert page.endswith(f"<!-- /b -->\nBy hand\n\n<!-- a -->{section_a}")


def test_every_loss_is_shown_and_the_readme_has_only_its_own_rows(site):
    site.publish(
        "b",
        "a CPU, AVX2",
        ("<tags> & text", 9, {"p": 3}, Place.README),
        ("a minor win", 2, {"p": 1}, Place.IF_BEHIND),
        ("a minor loss", 1, {"q": 4}, Place.IF_BEHIND),
    )
    assert [row[5] for row in site.rows("docs/performance.md", "summary")] == ["3x", "**0.25x**"]
    assert [row[5] for row in site.rows("README.md", "headline")] == ["3x"]
    readme = " ".join(site.read("README.md").split())
    assert readme.startswith("Above <!-- headline --> | Job")
    assert readme.endswith("by up to 4x: q on a minor loss. <!-- /headline --> Below")
    words = [*ElementTree.fromstring(site.read("docs/performance.svg")).itertext()]
    assert {"<tags> & text", "against p", "3x"} <= set(words)


def test_nothing_is_written_if_the_readme_lacks_its_markers(site):
    (site.root / "README.md").write_text("No markers\n")
    with pytest.raises(SystemExit, match=r"README\.md needs one line <!-- headline -->"):
        site.publish("b", "a CPU", ("reading", 2, {"p": 1}))
    assert site.read("docs/performance.md") == PAGE
    assert site.read("docs/performance.json") == "{}"


def test_the_real_summary_and_chart_match_the_published_figures(site):
    paths = [f"docs/performance.{ending}" for ending in ("md", "json", "svg")]
    for path in paths:
        shutil.copy(ROOT / path, site.root / path)
    assert publish(site.results, site.root) == []
    for path in paths:
        assert site.read(path) == (ROOT / path).read_text()


def test_the_consumers_share_leaves_out_other_threads():
    def spin(seconds):
        until = time.thread_time() + seconds
        while time.thread_time() < until:
            pass

    def work():
        worker = threading.Thread(target=spin, args=[0.04])
        worker.start()
        worker.join()
        spin(0.01)
        return 1

    trial = Trial()
    trial.take_turns({"work": work}, rounds=3)
    assert trial.result["work"].consumer_share == pytest.approx(0.2, abs=0.12)


@pytest.mark.parametrize(
    ("cores", "counts"), [(1, [1]), (2, [1, 2]), (6, [1, 2, 4, 6]), (96, [1, 2, 4, 8, 16])]
)
def test_the_scaling_curve_ends_at_the_number_of_cores_or_at_16(cores, counts):
    assert thread_counts(cores) == counts
