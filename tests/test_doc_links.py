"""Checks the manual's links, and the paths of its pages that the code mentions."""

import re

import pytest

from doc_examples import PAGES, ROOT


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """The anchors that GitHub gives the page's headings."""
    found = []
    for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE):
        name = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        anchor, repeats = name, 0
        while anchor in found:
            repeats += 1
            anchor = f"{name}-{repeats}"
        found.append(anchor)
    return found


def links(page):
    """(path, anchor) of each link within the repository. The anchor may be empty."""
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path if path else page).resolve(), anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_a_file_and_a_heading(page):
    broken = [
        f"{path}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    linked = {path for path, _ in links(readme)}
    assert [page for page in others if page.resolve() not in linked] == []


def test_pages_that_the_code_mentions_exist():
    mentions = {
        (path, mention)
        for folder in ("bench", "cmake", "examples", "include", "make", "python", "src", "tests")
        for suffix in ("py", "cc", "h", "cmake", "mk")
        for path in (ROOT / folder).rglob(f"*.{suffix}")
        for mention in re.findall(r"\bdocs/[\w/-]+\.md", path.read_text())
    }
    assert mentions
    assert [(path, mention) for path, mention in mentions if not (ROOT / mention).exists()] == []
