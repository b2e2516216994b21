"""Every link in the manual, and every page that the code names, leads somewhere."""

import re

from tests.bed import tools
from tests.docs import generate

PAGES = [tools.REPOSITORY / "README.md", *sorted(generate.DOCS.rglob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_has_its_file_and_heading():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) - {target for target, _ in links(PAGES[0])} == set()


def test_every_page_that_the_code_names_exists():
    files = [each for top in ("keel", "deploy", "examples", "tests") for each in (tools.REPOSITORY / top).rglob("*")]
    texts = (each.read_text(errors="replace") for each in files if each.suffix in (".py", ".yaml", ".yml"))
    named = {name for text in texts for name in re.findall(r"(?<![\w/])docs/[\w/-]+\.md", text)}
    assert {name for name in named if not (tools.REPOSITORY / name).exists()} == set()
