"""The pages that show people and groups, review guesses, and forget somebody."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from pml_face.archive import Archive, Person, ids
from pml_face.archive.listing import Lister
from pml_face.server.pages import CARDS, FACES, LINES, Page, PageNumber, Renderer
from pml_face.server.responses import data_url

#: Ids of tracks, with spaces between them.
Tracks = Annotated[str, Query(max_length=30_000)]
_QUESTIONS_AHEAD = 5  # so that the next is there while the answers before it are being saved
_FIRST_PEOPLE, _COMPANIONS, _VIDEOS, _KNOWN_FACES = 16, 8, 4, 6


def people_pages(archive: Archive, show: Renderer) -> APIRouter:
    """Return the routes of the pages about people."""
    routes = APIRouter(include_in_schema=False)

    @routes.get("/")
    def overview(request: Request, page: PageNumber = 1) -> HTMLResponse:
        def read(view: Lister) -> dict[str, Any]:
            known, nameless = _with_faces(view), view.people.count_groups()
            groups = Page.read(partial(view.people.largest, False), page, CARDS)
            return dict(
                named=Page.of(known, 1, _FIRST_PEOPLE if nameless else FACES),
                known=len(known),
                nameless=nameless,
                groups=groups,
                samples=view.tracks.samples(each.id for each in groups.items),
            )

        return show(request, "people", read)

    @routes.get("/people")
    def everybody(request: Request, page: PageNumber = 1) -> HTMLResponse:
        def read(view: Lister) -> dict[str, Any]:
            return dict(named=Page.of(known := _with_faces(view), page, FACES), known=len(known))

        return show(request, "everybody", read)

    @routes.get("/people/{owner}")
    def person(
        request: Request,
        owner: str,
        guesses: PageNumber = 1,
        confirmed: PageNumber = 1,
        rejected: PageNumber = 1,
        videos: PageNumber = 1,
        said: PageNumber = 1,
    ) -> HTMLResponse:
        def read(view: Lister) -> dict[str, Any]:
            whose = view.people.one(owner)
            unsure = Page.read(partial(view.tracks.of, owner, False), guesses, FACES)
            if whose.person is None:
                return dict(owner=whose, faces=unsure)
            is_only_heard = whose.speaking_seconds and not whose.tracks
            return dict(
                owner=whose,
                lines=Page.of(
                    view.files.lines_given_to(owner) if is_only_heard else [], said, LINES
                ),
                has_portrait=bool(whose.tracks) or whose.id in view.people.enrolled(),
                guesses=unsure,
                confirmed=Page.read(partial(view.tracks.of, owner, True), confirmed, FACES),
                rejected=Page.read(partial(view.tracks.rejected, owner), rejected, FACES),
                appearances=Page.read(partial(view.appearances, owner), videos, _VIDEOS),
                companions=view.people.companions(ids.number(owner, "p"))[:_COMPANIONS],
            )

        return show(request, "person" if ids.parse(owner, "pg")[0] == "p" else "group", read)

    @routes.get("/forget/{owner}")
    def forget(request: Request, owner: str) -> HTMLResponse:
        with archive.browsing() as view:
            # The history is read first, so that a change during the preview makes it stale.
            whose, history = view.people.one(f"p{ids.number(owner, 'p')}"), view.history(1)
        preview = archive.forget(whose.person or "", tracks=True, dry_run=True)
        values = dict(owner=whose, preview=preview, seen=history[0].id if history else 0)
        return show(request, "forget", lambda _: values)

    @routes.get("/review")
    def review(request: Request, skip: Tracks = "") -> HTMLResponse:
        def read(view: Lister) -> dict[str, Any]:
            found = view.tracks.review(_QUESTIONS_AHEAD, skip.split())
            asked = [track.track for each in found.questions for track in each.tracks]
            faces = _faces_to_compare(view, asked, {each.person_id for each in found.questions})
            return dict(faces, questions=found.questions, left=found.faces, skip=skip.split())

        return show(request, "review", read)

    @routes.get("/same")
    def same(request: Request, skip: Tracks = "", of: str | None = None) -> HTMLResponse:
        pairs = archive.look_alikes(_QUESTIONS_AHEAD, of, skip.split())

        def read(view: Lister) -> dict[str, Any]:
            asked = [track for each in pairs for track in each.tracks]
            faces = _faces_to_compare(view, asked, {each.person.id for each in pairs})
            return dict(faces, questions=pairs, skip=skip.split())

        return show(request, "same", read)

    return routes


def _with_faces(view: Lister) -> list[Person]:
    enrolled = view.people.enrolled()
    return [
        each for each in view.people.largest(True, None, 0) if each.tracks or each.id in enrolled
    ]


def _faces_to_compare(view: Lister, asked: list[str], people: set[str]) -> dict[str, Any]:
    """Return a few `known` tracks of each person, and the `pictures` of those and of the asked.

    The pictures go into the page, so that a question never shows before its faces do.
    """
    known = {p: [t.track for t in view.tracks.of(p, True, _KNOWN_FACES, 0)] for p in people}
    pictures = view.tracks.thumbnails([*asked, *(track for own in known.values() for track in own)])
    return dict(known=known, pictures={track: data_url(jpeg) for track, jpeg in pictures.items()})
