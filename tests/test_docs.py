"""Checks that the docs' public names can be imported, and that their paths and links exist."""

import ast
import re
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import engine

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
CONTRIBUTORS_PAGES = {"architecture.md", "development.md"}
APPS = ("engine", "review", "toolsnode_site")
CODE_BLOCK = re.compile(r"^```(\w*)[^\n]*\n(.*?)^```", re.MULTILINE | re.DOTALL)

REFERENCE = (ROOT / "docs/python.md").read_text()
PUBLIC_NAMES = {
    f"{module}.{name}"
    for name, module in re.findall(r"^\| `(\w+)` \| `([\w.]+)` \|", REFERENCE, re.MULTILINE)
}
PUBLIC_MODULES = set(re.findall(r"^\| `(toolsnode_site\.\w+)` \|", REFERENCE, re.MULTILINE))


def prose(page):
    return CODE_BLOCK.sub("", page.read_text())


def anchors(page):
    """The anchors that GitHub gives the page's headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def names_shown(page):
    """What the page's examples import from the product, and the dotted names that its sentences give."""
    for language, code in CODE_BLOCK.findall(page.read_text()):
        for statement in ast.walk(ast.parse(code if language == "python" else "")):
            if isinstance(statement, ast.ImportFrom):
                yield from (f"{statement.module}.{alias.name}" for alias in statement.names)
            elif isinstance(statement, ast.Import):
                yield from (alias.name for alias in statement.names)
    if page.name not in CONTRIBUTORS_PAGES:
        # `review.below` and the like are keys of a flow, so of that app only a module's members are matched.
        yield from re.findall(r"`((?:engine|toolsnode_site|review\.\w+)(?:\.\w+)+)", prose(page))


def test_every_public_name_can_be_imported():
    for module, _, name in (each.rpartition(".") for each in PUBLIC_NAMES):
        assert hasattr(import_module(module), name), f"{module}.{name}"
    # These are only looked up, because importing `asgi` would set Django up again in this process.
    assert [bool(find_spec(module)) for module in PUBLIC_MODULES] == [True] * 3


def test_the_list_of_public_names_has_all_that_engine_exports():
    assert {f"engine.{name}" for name in engine.__all__} <= PUBLIC_NAMES


def test_the_docs_show_only_public_names():
    public = PUBLIC_NAMES | PUBLIC_MODULES | {name.rpartition(".")[0] for name in PUBLIC_NAMES}
    shown = {name for page in PAGES for name in names_shown(page) if name.split(".")[0] in APPS}
    assert "review.notices.notify" in shown
    assert shown - public == set()


def test_every_source_path_in_the_docs_exists():
    folders = "|".join([*APPS, "benchmarks", "docs", "static", "templates", "tests"])
    paths = {path for page in PAGES for path in re.findall(rf"`((?:{folders})/[\w./-]*)`", prose(page))}
    paths.remove("toolsnode_site/assets/")  # This folder exists only in a wheel.
    assert [path for path in sorted(paths) if not (ROOT / path).exists()] == []


def test_every_relative_link_and_anchor_exists():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    ]
    broken = []
    for page, link in links:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: {link}")
    assert links
    assert broken == []


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"(docs/{page.name}" not in readme] == []
