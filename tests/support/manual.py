"""Reading the README and the pages of the manual."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def code_blocks(page):
    """The language and the text of each fenced block, in order."""
    return _CODE_BLOCK.findall(page.read_text("utf-8"))


def prose(page):
    """The page without its fenced blocks."""
    return _CODE_BLOCK.sub("", page.read_text("utf-8"))
