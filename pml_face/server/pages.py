"""What the web app's HTML pages share, and the pages of files and of upkeep.

Pages only read. Their scripts make every change through the API.
"""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from pml_face.archive import Archive
from pml_face.archive.listing import Lister
from pml_face.redaction.choices import DEFAULT_MARGIN
from pml_face.server.exports import FORMATS
from pml_face.server.index_job import IndexJob
from pml_face.server.responses import render

Item = TypeVar("Item")
PageNumber = Annotated[int, Query(ge=1, le=10**6)]
CARDS, FACES, LINES = 48, 120, 50
_CHANGES = 20


@dataclass(frozen=True)
class Page(Generic[Item]):
    """One page of a list."""

    items: Sequence[Item]
    number: int
    has_more: bool

    @classmethod
    def read(
        cls, fetch: Callable[[int, int], Sequence[Item]], number: int, size: int
    ) -> "Page[Item]":
        """Return a page from a function that takes a limit and an offset."""
        found = fetch(size + 1, (number - 1) * size)
        return cls(found[:size], number, len(found) > size)

    @classmethod
    def of(cls, items: Sequence[Item], number: int, size: int) -> "Page[Item]":
        """Return a page of these items."""
        return cls.read(lambda limit, offset: items[offset : offset + limit], number, size)


@dataclass(frozen=True)
class Renderer:
    """The renderer of an archive's pages, with the values that every page needs."""

    archive: Archive
    max_upload: float

    def __call__(
        self, request: Request, name: str, read: Callable[[Lister], dict[str, Any]]
    ) -> HTMLResponse:
        """Render a template with the values that `read` takes from one snapshot."""
        shared = dict(undone=self.archive.undone(), max_upload=self.max_upload, formats=FORMATS)
        with self.archive.browsing() as view:
            shared |= dict(history=view.history(_CHANGES), names=view.people.ids_by_name())
            shared |= dict(last_restore=view.last_restore(), has_speech=view.has_speech())
            values: dict[str, Any] = shared | read(view)
        return render(request, f"{name}.html", **values)


def file_pages(archive: Archive, show: Renderer) -> APIRouter:
    """Return the routes of the pages that list or show videos and photos."""
    routes = APIRouter(include_in_schema=False)

    @routes.get("/videos")
    @routes.get("/photos")
    def files(request: Request, page: PageNumber = 1) -> HTMLResponse:
        are_photos = request.scope["path"] == "/photos"

        def read(view: Lister) -> dict[str, Any]:
            fetch = view.files.page_of_photos if are_photos else view.files.page_of_videos
            shown = Page.read(fetch, page, FACES if are_photos else CARDS)
            return dict(files=shown, casts=view.people.casts(each.id for each in shown.items))

        return show(request, "photos" if are_photos else "videos", read)

    @routes.get("/videos/{video}")
    def video(request: Request, video: str) -> HTMLResponse:
        shown = archive.video(video)
        return show(
            request, "video", lambda view: dict(video=shown, lines=view.files.lines_of(shown))
        )

    @routes.get("/redact/{video}")
    def redact(request: Request, video: str) -> HTMLResponse:
        shown, edits = archive.video(video), archive.redaction_edits(video).edits

        def read(view: Lister) -> dict[str, Any]:
            seen = (each.person for each in view.people.casts([shown.id])[shown.id])
            cast = list(dict.fromkeys([*seen, *edits.keep, *edits.hide]))
            return dict(video=shown, cast=cast, margin=DEFAULT_MARGIN)

        return show(request, "redact", read)

    return routes


def upkeep_pages(archive: Archive, show: Renderer, index_job: IndexJob) -> APIRouter:
    """Return the routes of the pages that add folders and look after the archive."""
    routes = APIRouter(include_in_schema=False)

    @routes.get("/add")
    def add(request: Request) -> HTMLResponse:
        values = {"roots": index_job.roots, "archive": shlex.quote(str(archive.path))}
        return show(request, "add_folder", lambda view: values | {"excluded": view.excluded()})

    @routes.get("/archive")
    def upkeep(request: Request) -> HTMLResponse:
        def read(view: Lister) -> dict[str, Any]:
            ignored, enrolled = view.people.ignored(CARDS), view.people.enrolled()
            return dict(
                title=archive.path.name,
                counts=view.counts(),
                ignored=ignored,
                samples=view.tracks.samples((each.id for each in ignored), are_ignored=True),
                emptied=[
                    p
                    for p in view.people.largest(True, None, 0)
                    if not (p.tracks or p.id in enrolled)
                ],
            )

        return show(request, "archive", read)

    return routes
