"""The exports of each person's screen time in each video, as a CSV file and as a chart."""

import io
import logging
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from pml_face.files.outputs import OutputKind
from pml_face.names import counted, printable
from pml_face.report.exports import output_stems
from pml_face.report.formats import clock

log = logging.getLogger(__name__)

TABLE, CHART = OutputKind("a table of screen time"), OutputKind("a chart of screen time")
CHART_FORMATS = ("png", "svg", "pdf")
_MOST_PEOPLE, MOST_VIDEOS, _LONGEST_LABEL = 16, 40, 32


class TimeInVideo(Protocol):
    """One person's screen time in one video."""

    @property
    def person(self) -> str: ...

    @property
    def video(self) -> str: ...

    @property
    def seconds(self) -> float: ...


def chart(
    rows: Sequence[TimeInVideo], form: str, everybody: Sequence[str] = (), all_videos: int = 0
) -> bytes:
    """Return a heat map of screen time by person and video, as PNG, SVG or PDF.

    It shows the people and the videos with the most time, and is darker where the time is longer.
    `rows` may be those of the `MOST_VIDEOS` alone. Then `everybody` has the names by their time in
    all videos, and `all_videos` is the number of those.
    """
    import matplotlib
    from matplotlib.figure import Figure

    by_person, by_video = Counter[str](), Counter[str]()
    for row in rows:
        by_person[row.person] += round(1000 * row.seconds)
        by_video[row.video] += round(1000 * row.seconds)
    everybody = everybody or [name for name, _ in by_person.most_common()]
    people = everybody[:_MOST_PEOPLE]
    videos = sorted(video for video, _ in by_video.most_common(MOST_VIDEOS))
    seconds = {(row.video, row.person): row.seconds for row in rows}
    grid = [[seconds.get((video, name), 0) for name in people] for video in videos] or [[0]]
    style: dict[str, object] = {
        "text.parse_math": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "pml-face",
    }
    stems = output_stems([Path(video) for video in videos])
    fonts, lacking = _fonts_for("".join(map(_short, [*people, *stems])))
    if lacking and form != "svg":
        log.warning(
            "No installed font has %s; a chart in SVG leaves that to its viewer", lacking[:20]
        )
    style["font.family"] = [*fonts, "sans-serif"]
    with matplotlib.rc_context(style), warnings.catch_warnings(action="ignore"):  # type: ignore[arg-type]
        figure = Figure(figsize=(1 + 0.7 * len(people), 0.4 + 0.26 * len(videos)))
        axes, longest = figure.add_axes((0, 0, 1, 1)), max(map(max, grid))
        axes.pcolormesh(grid, cmap="Blues", vmin=0, vmax=longest or 1, ec="white", lw=1)
        for y, own in enumerate(grid):
            for x, time in ((x, time) for x, time in enumerate(own) if time):
                colour = "white" if time > 0.6 * longest else "black"
                axes.text(x + 0.5, y + 0.5, clock(time), ha="center", va="center", c=colour, size=9)
        axes.set_xticks(_middles(people), map(_short, people), rotation=40, ha="left")
        axes.set_yticks(_middles(videos), map(_short, stems))
        axes.tick_params(length=0, labeltop=True, labelbottom=False)
        axes.spines[:].set_visible(False)
        axes.invert_yaxis()
        left_out = [
            counted(count, *nouns)
            for count, *nouns in [
                (len(everybody) - len(people), "person", "people"),
                ((all_videos or len(by_video)) - len(videos), "video", "videos"),
            ]
            if count
        ]
        more = f", without {' and '.join(left_out)} with less" if left_out else ""
        axes.set_xlabel(f"Time on screen{more}")
        figure.savefig(buffer := io.BytesIO(), format=form, dpi=130, bbox_inches="tight")
    return buffer.getvalue()


def _fonts_for(text: str) -> tuple[list[str], str]:
    """Return the installed font families that a text needs, and the letters that none has."""
    from matplotlib import font_manager

    usual = font_manager.FontEntry(fname=font_manager.findfont("DejaVu Sans"), name="DejaVu Sans")
    # Matplotlib's last resort has every letter, as a box.
    others = (each for each in font_manager.fontManager.ttflist if "Last Resort" not in each.name)
    families, lacking = [], {letter for letter in text if letter.isalnum()}
    for font in [usual, *sorted(others, key=lambda each: ("Sans" not in each.name, each.name))]:
        with suppress(OSError, RuntimeError):  # the list may be older than the disk
            letters = font_manager.get_font(font.fname).get_charmap()
            if found := {letter for letter in lacking if ord(letter) in letters}:
                families.append(font.name)
                lacking -= found
        if not lacking:
            break
    return families, "".join(sorted(lacking))


def _middles(labels: Sequence[str]) -> list[float]:
    return [at + 0.5 for at in range(len(labels))]


def _short(label: str) -> str:
    return printable(label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 1]}…")
