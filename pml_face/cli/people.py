"""The command that lists an archive's people and groups."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import pml_face
from pml_face.cli import console
from pml_face.cli.options import Force, Json, check_outputs, given
from pml_face.cli.search import ItemFlags, shortened
from pml_face.errors import UsageError
from pml_face.names import counted
from pml_face.report.formats import clock

if TYPE_CHECKING:
    from pml_face.archive import Companion, Person, ScreenTime
    from pml_face.archive.cards import Place

_GROUPS_IN_A_TABLE = 20
_NUMERIC = ("On screen", "Speaking", "Together", "Tracks", "Confirmed", "Videos", "Photos")


def people(
    archive: Path,
    /,
    *,
    top: int | None = None,
    ignored: bool = False,
    by: Literal["video"] | None = None,
    company: Annotated[str | None, Parameter(name="--with")] = None,
    csv: Path | None = None,
    chart: Path | None = None,
    report: Path | None = None,
    items: ItemFlags | None = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """List named people and unnamed groups, by screen time.

    Parameters
    ----------
    top
        List so many. By default, the table has everybody with a name and the 20 largest groups.
    ignored
        List the groups of ignored tracks instead.
    by
        List each named person's time in each video instead.
    company
        List who appears with this person instead.
    csv
        Write the list to this CSV file.
    chart
        With --by video, draw it in this PNG, SVG or PDF file.
    report
        Write a contact sheet of the people and groups, with their ids, to this HTML file.
    """
    from pml_face.archive import Companion, Person, ScreenTime, cards
    from pml_face.files.table import records_text
    from pml_face.report import screen_time
    from pml_face.report.page import CONTACT_SHEET
    from pml_face.report.timeline import people_sheet

    if ignored + bool(by) + (company is not None) > 1:
        raise UsageError("give only one of --ignored, --by and --with")
    if (chart or given(items)) and not by:
        raise UsageError("--chart, --video, --since and --until go with --by video")
    if report and (by or company is not None):
        raise UsageError("--report does not go with --by or --with")
    if chart and (form := chart.suffix[1:].lower()) not in screen_time.CHART_FORMATS:
        raise UsageError(f"{chart} must end in .png, .svg or .pdf")
    opened = pml_face.Archive(archive)
    outputs = [(csv, screen_time.TABLE), (chart, screen_time.CHART), (report, CONTACT_SHEET)]
    check_outputs(outputs, [archive, *(opened.paths() if csv or chart or report else [])], force)
    listed: Any
    kind: Any
    if by:
        listed, kind = opened.screen_time(**given(items)), ScreenTime
        wanted = top and {each.id for each in opened.people(named=True, limit=top)}
        listed = [each for each in listed if not wanted or each.id in wanted]
        nothing = "Nobody with a name is in those videos."
    elif company is not None:
        listed, kind = opened.companions(company)[:top], Companion
        nothing = f"Nobody with a name appears with {company}."
    else:
        listed, kind = opened.ignored(top) if ignored else opened.people(limit=top), Person
        nothing = (
            "Nothing is ignored."
            if ignored
            else "There are no faces yet. `pml-face index` adds videos."
        )
    if csv:
        screen_time.TABLE.write(
            csv, records_text(kind, listed).encode(errors="backslashreplace"), force
        )
    if chart:
        screen_time.CHART.write(chart, screen_time.chart(listed, form), force)
    if report:
        shown = cards.with_largest_groups(listed, top or cards.GROUPS_ON_A_SHEET)
        sheet = people_sheet(cards.cards_of(opened, shown, ignored), len(listed) - len(shown))
        CONTACT_SHEET.write(report, sheet.encode(), force)
    if json:
        console.show_json(listed)
    elif not listed:
        console.say(nothing)
    elif by:
        console.show_table(_with_speech(list(map(_time_row, listed)), listed), _NUMERIC)
    elif company is not None:
        console.show_table(map(_companion_row, listed), _NUMERIC)
    else:
        _show_people(opened, listed, top or _GROUPS_IN_A_TABLE)


def _show_people(archive: "pml_face.Archive", people: list["Person"], groups: int) -> None:
    from pml_face.archive.cards import clearest_places, with_largest_groups

    shown = with_largest_groups(people, groups)
    rows = _with_speech(list(map(_person_row, shown)), shown)
    places = clearest_places(archive, shown)
    for cells, each in zip(rows, shown, strict=True):
        cells["Where to look"] = _place(places[each.id]) if each.id in places else ""
    console.show_table(rows, _NUMERIC)
    if "Speaking" in rows[0] and (left := archive.info().untranscribed):
        console.say(f"Speaking leaves out {counted(left, 'video')} with no transcript yet.")
    if left := len(people) - len(shown):
        more = "--top lists more, and --report FILE.html shows their faces"
        console.say(f"This leaves out {counted(left, 'smaller group')}: {more}.")


def _with_speech(
    rows: list[dict[str, object]], of: "Sequence[Person | ScreenTime]"
) -> list[dict[str, object]]:
    """Add the column of speaking time, if anybody has some."""
    if not any(spoken := [each.speaking_seconds for each in of]):
        return rows
    cells = ("not transcribed" if each is None else clock(each) for each in spoken)
    return [row | {"Speaking": cell} for row, cell in zip(rows, cells, strict=True)]


def _place(place: "Place") -> str:
    time = "" if place.time is None else f" {clock(place.time)}"
    return f"{shortened(place.video)}{time} {place.side}"


def _person_row(person: "Person") -> dict[str, object]:
    return {
        "Id": person.id,
        "Person": person.person or "(unnamed)",
        "On screen": clock(person.seconds),
        "Tracks": person.tracks,
        "Confirmed": person.confirmed_tracks if person.person else "",
        "Videos": person.videos,
        "Photos": person.photos,
    }


def _time_row(seen: "ScreenTime") -> dict[str, object]:
    return {
        "Person": seen.person,
        "Video": shortened(seen.video),
        "Date": (seen.date or "").partition("T")[0],
        "On screen": clock(seen.seconds),
        "Tracks": seen.tracks,
        "Confirmed": seen.confirmed_tracks,
    }


def _companion_row(other: "Companion") -> dict[str, object]:
    counts = {"Videos": other.videos, "Photos": other.photos}
    return {"Person": other.person, "Together": clock(other.seconds), **counts}
