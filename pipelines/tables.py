"""Printing a pipeline's results as Markdown, and putting them into the docs."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def publish(name: str, rows: Sequence[Mapping[str, object]], write: bool) -> None:
    """Print a table. With `write`, it also replaces the one marked `<!-- name -->` in the docs."""
    lines: list[list[object]] = [
        list(rows[0]),
        ["---" for _ in rows[0]],
        *(list(row.values()) for row in rows),
    ]
    table = "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
    print(f"\n{name}\n{table}", flush=True)
    if write:
        marked = re.compile(rf"(?<=<!-- {name} -->\n)(\|.*\n)*")
        (page,) = [page for page in DOCS.glob("*.md") if marked.search(page.read_text("utf-8"))]
        page.write_text(marked.sub(lambda _: table + "\n", page.read_text("utf-8")), "utf-8")


def percent(share: float) -> str:
    return f"{100 * share:.1f}"


def percents(shares: Mapping[str, float], besides: str = "") -> dict[str, str]:
    return {title: percent(share) for title, share in shares.items() if title != besides}
