"""Writes saved results into docs/performance.md and the README. `make bench-docs` calls this.

Generated text lies between a pair of lines `<!-- NAME -->` and `<!-- /NAME -->`, and all other text
is left alone. The comparisons of every suite are kept in docs/performance.json, so that the summary
can be made again when only some suites have new results.
"""

import json
import re
import sys
import textwrap
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from harness import headline
from harness.chart import chart
from harness.headline import Headline, Place
from harness.table import Table, times

ROOT = Path(__file__).resolve().parent.parent
CHART_TEXT = "Recordmill's speed as a multiple of the fastest peer's"

# By the name of the suite: its title, its hardware and its headlines.
Published = dict[str, dict[str, Any]]


def replace_block(text: str, name: str, body: str, path: Path) -> str:
    begin, end = f"<!-- {name} -->\n", f"<!-- /{name} -->"
    if text.count(begin) != 1 or text.count(end) != 1 or text.index(end) < text.index(begin):
        raise SystemExit(f"{path} needs one line {begin.strip()}, and after it one line {end}")
    return text[: text.index(begin)] + begin + body + text[text.index(end) :]


def paragraph(text: str) -> str:
    return textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False) + "\n"


def section(name: str, saved: dict[str, Any]) -> str:
    title, _, method = saved["about"].strip().partition("\n")
    parts = [f"## {title}\n", f"{method.strip()}\n"]
    parts.append(f"Measured by `make bench SUITES={name}` on {saved['hardware']}.\n")
    tables = map(Table.load, saved["tables"])
    parts += [table.markdown(for_terminal=False) for table in tables if table.published]
    return "\n".join(parts)


def headlines_of(suite: dict[str, Any]) -> list[Headline]:
    return [Headline(**fields) for fields in suite["headlines"]]


def summary(published: Published) -> str:
    """Each job links to its suite's section, and a letter names the machine that measured it."""
    table = Table("", [*headline.COLUMNS, "Machine"])
    letters: dict[str, str] = {}
    for suite in published.values():
        anchor = re.sub(r"[^\w -]", "", suite["title"].lower()).replace(" ", "-")
        for row in headlines_of(suite):
            if row.place != Place.IF_BEHIND or row.behind:
                letter = letters.setdefault(suite["hardware"], ascii_uppercase[len(letters)])
                label, *figures = row.cells()
                table.row(f"[{label}](#{anchor})", *figures, letter)
    machines = "".join(f"- Machine {letter}: {hardware}\n" for hardware, letter in letters.items())
    picture = f"![{CHART_TEXT}](performance.svg)\n"
    return "\n".join([table.markdown(for_terminal=False), machines, picture])


def where_peers_are_ahead(everything: list[Headline]) -> str:
    losses = [row for row in everything if row.behind]
    if not losses:
        return "No other library is faster on any job that we measure."
    jobs_by_peer: dict[str, list[str]] = {}
    for row in losses:
        jobs_by_peer.setdefault(row.peer, []).append(row.job)
    clauses = [f"{peer} on {' and '.join(jobs)}" for peer, jobs in jobs_by_peer.items()]
    most = times(1 / min(row.ratio for row in losses))
    return f"A peer is faster on some jobs, by up to {most}: {'; '.join(clauses)}."


def readme_block(shown: list[Headline], published: Published) -> str:
    everything = [row for suite in published.values() for row in headlines_of(suite)]
    processors = dict.fromkeys(
        suite["hardware"].partition(",")[0]
        for suite in published.values()
        if any(row in shown for row in headlines_of(suite))
    )
    source = f"`make bench` measured these figures on {' or '.join(processors)}."
    return "\n".join(
        [
            headline.table_of(shown).markdown(for_terminal=False),
            f"![{CHART_TEXT}](docs/performance.svg)\n",
            paragraph(f"{source} {where_peers_are_ahead(everything)}"),
        ]
    )


def publish(results: Path, root: Path) -> list[str]:
    """Returns the suites that had results. If it fails, it has written nothing."""
    page_path, store_path = root / "docs/performance.md", root / "docs/performance.json"
    readme_path = root / "README.md"
    page = page_path.read_text()
    published: Published = json.loads(store_path.read_text())
    renewed = []
    for path in sorted(results.glob("*.json")):
        name, saved = path.stem, json.loads(path.read_text())
        if "headlines" not in saved:
            print(f"Skipping {path}, which an older harness saved", file=sys.stderr)
            continue
        if f"<!-- {name} -->" not in page:
            page += f"\n<!-- {name} -->\n<!-- /{name} -->\n"
        page = replace_block(page, name, section(name, saved), page_path)
        title = saved["about"].strip().partition("\n")[0]
        published[name] = {"title": title} | {key: saved[key] for key in ("hardware", "headlines")}
        renewed.append(name)

    # The summary follows the order of the page's sections, and forgets a section that was removed.
    order = re.findall(r"^<!-- (\w+) -->$", page, re.MULTILINE)
    published = {name: published[name] for name in order if name in published}
    page = replace_block(page, "summary", summary(published), page_path)
    rows = (row for suite in published.values() for row in headlines_of(suite))
    shown = [row for row in rows if row.place == Place.README]
    block = readme_block(shown, published)
    readme = replace_block(readme_path.read_text(), "headline", block, readme_path)

    page_path.write_text(page)
    store_path.write_text(json.dumps(published, indent=1) + "\n")
    (root / "docs/performance.svg").write_text(chart(shown))
    readme_path.write_text(readme)
    return renewed


if __name__ == "__main__":
    suites = publish(Path(sys.argv[1]), ROOT)
    print(f"Published the summary, with the results of {', '.join(suites) or 'no suite'}")
