"""The pages that answer who appears when, and for how long. Their query is in the URL."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse
from pydantic import Field

from pml_face.archive import Archive
from pml_face.archive.listing import Lister, Presence
from pml_face.errors import DataError, UsageError
from pml_face.server.pages import Page, Renderer
from pml_face.server.query_api import FileQuery, MomentQuery
from pml_face.server.schemas import captured_warnings
from pml_face.timeline import Timeline, spans

_MOMENTS, _PEOPLE, _VIDEOS = 24, 12, 40


class PagedQuery(MomentQuery):
    """Query parameters that choose intervals, and a page of them."""

    page: Annotated[int, Field(ge=1, le=10**6, exclude=True)] = 1


@dataclass(frozen=True)
class Moment:
    """A stretch of a video, or a photo, with all who were asked for in it.

    At the time `poster`, one of them is on screen.
    """

    timeline: Timeline
    start: float
    end: float
    poster: float
    cast: list[Presence]


def moment_pages(archive: Archive, show: Renderer) -> APIRouter:
    """Return the routes of the pages of moments and of screen time."""
    routes = APIRouter(include_in_schema=False)

    @routes.get("/moments")
    def moments(request: Request, asked: Annotated[PagedQuery, Query()]) -> HTMLResponse:
        options, problem = asked.options(), None
        try:
            with captured_warnings() as notes:
                found = (m for each in archive.timelines(**options) for m in _moments_of(each))
                shown = Page.read(lambda n, at: [*islice(found, at, at + n)], asked.page, _MOMENTS)
        except (DataError, UsageError) as error:
            shown, problem = Page([], 1, False), str(error)
        values = dict(asked=asked, moments=shown, problem=problem, notes=notes)

        def read(view: Lister) -> dict[str, Any]:
            places = {
                m.timeline.video: view.files.id_of(m.timeline.origin or "") for m in shown.items
            }
            return dict(values, places=places, query=urlencode(options, doseq=True))

        return show(request, "moments", read)

    @routes.get("/screen-time")
    def screen_time(request: Request, asked: Annotated[FileQuery, Query()]) -> HTMLResponse:
        try:
            files, problem = archive.video_ids(**asked.options()), None
        except (DataError, UsageError) as error:
            files, problem = set(), str(error)

        def read(view: Lister) -> dict[str, Any]:
            people, videos = view.people.screen_time_order(files)
            rows = view.people.screen_time(videos[:_VIDEOS])
            paths = {row.video_id: row.video for row in rows}
            return dict(
                asked=asked,
                problem=problem,
                query=urlencode(asked.options(), doseq=True),
                people=people[:_PEOPLE],
                videos={video: paths[video] for video in videos[:_VIDEOS]},
                seconds={(row.video_id, row.person): row.seconds for row in rows},
                is_whole=len(people) <= _PEOPLE and len(videos) <= _VIDEOS,
            )

        return show(request, "screen_time", read)

    return routes


def _moments_of(timeline: Timeline) -> Iterator[Moment]:
    """Join a timeline's overlapping intervals, so that a moment with several people is one."""
    for start, end in spans.joined((each.start, each.end) for each in timeline.intervals):
        own = [each for each in timeline.intervals if start <= each.start and each.end <= end]
        names = dict.fromkeys(each.person for each in own if each.person)
        cast = [Presence(n, any(i.confirmed for i in own if i.person == n)) for n in names]
        longest = max((span for each in own for span in each.spans), key=lambda s: s[1] - s[0])
        yield Moment(timeline, start, end, round(sum(longest) / 2, 2), cast)
