"""The routes of the web app's HTML pages.

They only read. The pages' scripts make every change through the API.
"""

import shlex
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, TypeVar
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from pml_face.archive import Archive, ids
from pml_face.archive.listing import Lister
from pml_face.errors import DataError, UsageError
from pml_face.names import with_plain_letters, without_accents
from pml_face.server.index_job import IndexJob
from pml_face.server.query_api import MomentQuery
from pml_face.server.responses import render
from pml_face.server.schemas import captured_warnings
from pml_face.timeline import Timeline
from pml_face.timeline.spans import covered_seconds

Item = TypeVar("Item")
Page = Annotated[int, Query(ge=1, le=10**6)]
Words = Annotated[str, Query(max_length=500)]
#: Ids of tracks, with spaces between them.
Tracks = Annotated[str, Query(max_length=30_000)]
_CARDS, _FACES, _ROWS, _CHANGES = 60, 120, 40, 20
_QUESTIONS_AHEAD = 8  # so that the next is there while the answers before it are being saved
_LESS_ALIKE, _COMPANIONS, _MOMENTS = 20, 8, 200


def page_routes(archive: Archive, index_job: IndexJob, max_upload: float) -> APIRouter:
    """Return the routes of the web app's pages for an archive."""
    routes = APIRouter(include_in_schema=False)

    def page_of(request: Request, name: str, read: Callable[[Lister], Any]) -> HTMLResponse:
        """Render a template with the values from `read`, and those that every page needs."""
        with archive.browsing() as view:
            values = {"history": view.history(_CHANGES), "names": view.ids_by_name(), **read(view)}
            values["last_restore"] = view.last_restore()
        return render(request, f"{name}.html", **values)

    @routes.get("/")
    def people(request: Request, page: Page = 1, named: Page = 1, q: Words = "") -> HTMLResponse:
        def read(view: Lister) -> dict[str, Any]:
            enrolled, pages = view.enrolled(), {"named": named, "page": page, "q": q}
            known = [p for p in view.people(True, None, 0) if p.tracks or p.id in enrolled]
            found = [each for each in known if _has_words(q, [each.person or ""])]
            groups = [] if q else view.people(False, **_page_limits(page, _CARDS))
            values = dict(named=_page_items(found, named, _CARDS), groups=groups, pages=pages)
            counts = dict(known=len(known), nameless=view.count_groups(), size=_CARDS)
            return {**values, **counts, "samples": view.samples(each.id for each in groups)}

        return page_of(request, "people", read)

    @routes.get("/people/{owner}")
    def person(
        request: Request, owner: str, guesses: Page = 1, confirmed: Page = 1, rejected: Page = 1
    ) -> HTMLResponse:
        def read(view: Lister) -> dict[str, Any]:
            whose = view.person(owner)
            return dict(
                owner=whose,
                guesses=view.tracks_of(owner, False, **_page_limits(guesses, _FACES)),
                confirmed=view.tracks_of(owner, True, **_page_limits(confirmed, _FACES)),
                rejected=whose.person and view.rejected(owner, **_page_limits(rejected, _FACES)),
                pages={"guesses": guesses, "confirmed": confirmed, "rejected": rejected},
                size=_FACES,
                companions=whose.person
                and view.companions(ids.number(whose.id, "p"))[:_COMPANIONS],
            )

        return page_of(
            request, "person" if owner.strip().lower().startswith("p") else "group", read
        )

    @routes.get("/review")
    def review(request: Request, skip: Tracks = "") -> HTMLResponse:
        def read(view: Lister) -> dict[str, Any]:
            return dict(review=view.review(_QUESTIONS_AHEAD, skip.split()), skipped=skip.split())

        return page_of(request, "review", read)

    @routes.get("/videos")
    @routes.get("/photos")
    def videos(request: Request, page: Page = 1, q: Words = "") -> HTMLResponse:
        are_photos = request.scope["path"] == "/photos"
        size = _CARDS if are_photos else _ROWS

        def read(view: Lister) -> dict[str, Any]:
            if q:
                own = [each for each in view.videos() if each.is_photo == are_photos]
                casts = view.casts(each.id for each in own)
                found = [e for e in own if _has_words(q, [e.path, e.date or "", *casts[e.id]])]
                shown = _page_items(found, page, size)
            else:
                shown = view.page_of_videos(are_photos, **_page_limits(page, size))
                casts = view.casts(each.id for each in shown)
            return dict(videos=shown, casts=casts, pages={"page": page, "q": q}, size=size)

        return page_of(request, "photos" if are_photos else "videos", read)

    @routes.get("/moments")
    def moments(request: Request, asked: Annotated[MomentQuery, Query()]) -> HTMLResponse:
        """Show who appears when. The query is in the URL, so it can be bookmarked."""
        options, shown, problem = asked.options(), [], None
        try:
            with captured_warnings() as notes:
                timelines = archive.timelines(**options) if options else iter(())
            shown, files = _first_moments(timelines), archive.video_ids(**options)
        except (DataError, UsageError) as error:
            files, problem = set(), str(error)
        found = [each for timeline in shown for each in timeline.intervals]
        seconds = sum(covered_seconds((i.start, i.end) for i in own.intervals) for own in shown)
        values = dict(asked=asked, found=found, seconds=seconds, problem=problem, notes=notes)

        def read(view: Lister) -> dict[str, Any]:
            return dict(
                values,
                places={each.video: view.id_of(each.origin or "") for each in shown},
                has_times=view.has_screen_time(files),
                query=urlencode(options, doseq=True),
                size=_MOMENTS,
            )

        return page_of(request, "moments", read)

    @routes.get("/videos/{video}")
    def video(request: Request, video: str) -> HTMLResponse:
        shown = archive.video(video)
        return page_of(request, "video", lambda _: {"video": shown})

    @routes.get("/redact/{video}")
    def redact(request: Request, video: str) -> HTMLResponse:
        shown = archive.video(video)
        return page_of(
            request, "redact", lambda view: dict(video=shown, cast=view.casts([shown.id])[shown.id])
        )

    @routes.get("/search")
    def search(
        request: Request, matches: Tracks = "", others: Tracks = "", says: Words = ""
    ) -> HTMLResponse:
        """Show the search page. Its results are in the URL, so that Back shows them again."""
        found = {"matches": matches.split(), "others": others.split()[:_LESS_ALIKE]}
        with captured_warnings() as notes:
            lines = archive.transcript(says=says) if says.strip() else None
        words = dict(says=says, lines=lines, notes=notes)

        def read(view: Lister) -> dict[str, Any]:
            shown = {key: view.in_order(tracks) for key, tracks in found.items()}
            has_searched = "matches" in request.query_params
            return dict(
                **shown,
                **words,
                size=_MOMENTS,
                has_searched=has_searched,
                max_upload=max_upload,
                is_heard=view.has_speech(),
            )

        return page_of(request, "search", read)

    @routes.get("/add")
    def add(request: Request) -> HTMLResponse:
        values = {"roots": index_job.roots, "archive": shlex.quote(str(archive.path))}
        return page_of(request, "add_folder", lambda view: values | {"excluded": view.excluded()})

    @routes.get("/archive")
    def archive_page(request: Request) -> HTMLResponse:
        def read(view: Lister) -> dict[str, Any]:
            ignored, enrolled = view.ignored(_CARDS), view.enrolled()
            return dict(
                counts=view.counts(),
                ignored=ignored,
                samples=view.samples((each.id for each in ignored), are_ignored=True),
                emptied=[
                    p for p in view.people(True, None, 0) if not (p.tracks or p.id in enrolled)
                ],
            )

        return page_of(request, "archive", read)

    return routes


def _first_moments(timelines: Iterable[Timeline]) -> list[Timeline]:
    """Return the first timelines, up to the one with which they have more than a page shows."""
    found, count = [], 0
    for timeline in timelines:
        found.append(timeline)
        if (count := count + len(timeline.intervals)) > _MOMENTS:
            break
    return found


def _page_limits(page: int, size: int) -> dict[str, Any]:
    """Return a page's limit and offset, with one extra item to tell if there is a next page."""
    return {"limit": size + 1, "offset": (page - 1) * size}


def _page_items(items: list[Item], page: int, size: int) -> list[Item]:
    """Return a page's items, with one extra item to tell if there is a next page."""
    return items[(page - 1) * size :][: size + 1]


def _has_words(words: str, texts: Sequence[str]) -> bool:
    """Return whether every word occurs in the texts, ignoring case and accents."""
    whole = _normalised(" ".join(texts))
    return all(word in whole for word in _normalised(words).split())


def _normalised(text: str) -> str:
    return with_plain_letters(without_accents(text))
