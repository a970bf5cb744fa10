import re

import pytest

from tests import command_reference
from tests.support import ROOT

README = ROOT / "README.md"
MANUAL = sorted((ROOT / "docs").glob("*.md"))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [README, *MANUAL, ROOT / "tests/benchmarks/README.md"], ids=lambda page: page.stem)
def test_links_and_named_files_exist(page):
    text = prose(page)
    for path, anchor in re.findall(r"\]\((?!https?:)([^#)]*)#?([^)]*)\)", re.sub("`[^`\n]*`", "", text)):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"
    for path in re.findall(r"`((?:tests/|websearch/[^`]*\.py)[^` ]*)`", text):
        assert list(ROOT.glob(path.rstrip("/"))), path


def test_the_readme_lists_every_page():
    assert [page.name for page in MANUAL if f"](docs/{page.name})" not in README.read_text()] == []


def test_the_command_reference_is_current():
    assert command_reference.PAGE.read_text() == command_reference.text(), "run: make docs"


def test_pages_that_the_code_names_exist():
    files = [*ROOT.glob("websearch/**/*.py"), *ROOT.glob("tests/benchmarks/**/*.py"), ROOT / "config.yaml"]
    named = {name for file in files for name in re.findall(r"(?<![\w/])docs/[\w-]+\.md", file.read_text())}
    assert named and [name for name in named if not (ROOT / name).exists()] == []
