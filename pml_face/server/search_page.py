"""The page that searches by words or by a face, and the route that starts a search by a photo."""

import secrets
from collections import OrderedDict
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, UploadFile
from fastapi.responses import RedirectResponse, Response

from pml_face.archive import Archive, ids
from pml_face.archive.listing import Lister, has_words
from pml_face.server.pages import CARDS, FACES, LINES, Page, PageNumber, Renderer
from pml_face.server.schemas import captured_warnings
from pml_face.server.uploads import Pointing, clip_of

Words = Annotated[str, Query(max_length=500)]
_TOPS = (500, 5000, 50_000)  # each is tried in turn, while all that it finds are matches
_KEPT, _LESS_ALIKE = 32, 20


@dataclass(frozen=True)
class Ranking:
    """The ids of the tracks that match a face, and of the nearest `others`.

    `face` stands for the query, unless that was an upload.
    """

    matches: list[str]
    others: list[str]
    face: str | None

    @property
    def is_cut_off(self) -> bool:
        return len(self.matches) == _TOPS[-1]


@dataclass(frozen=True)
class Search:
    """A finished search by a face. The page `/search?found=ID` shows it."""

    id: str


class FaceSearches:
    """The latest searches by a face, so that their pages agree. Only ids of tracks are kept."""

    def __init__(self, archive: Archive) -> None:
        self._archive, self._kept = archive, OrderedDict[tuple[str, str], Ranking]()

    def run(self, **query: Any) -> Search:
        """Find every match of a query, as `Archive.find` takes it."""
        for top in _TOPS:
            found = self._archive.find(**query, top=top)
            if len(matches := [each.track for each in found if each.match]) < top:
                break
        others = [each.track for each in found if not each.match][:_LESS_ALIKE]
        face = query.get("like")
        if face and ids.parse(face, "tgp")[0] == "g":
            face = self._archive.person(face).face
        search = Search(secrets.token_hex(8))
        self._kept[self._key(search.id)] = Ranking(matches, others, face)
        if len(self._kept) > _KEPT:
            self._kept.popitem(last=False)
        return search

    def get(self, search: str) -> Ranking | None:
        """Return the result of the search with this id, unless it is too old."""
        return self._kept.get(self._key(search))

    def _key(self, search: str) -> tuple[str, str]:
        with self._archive.browsing() as view:  # after a restore, the ids are other tracks'
            return search, view.last_restore()


def search_routes(searches: FaceSearches) -> APIRouter:
    """Return the route that searches by an uploaded face."""
    routes = APIRouter()

    @routes.post("/searches")
    def start(clip: UploadFile, pointer: Pointing) -> Search:
        """Find every match of the face in a photo or a clip, for the app's page of results."""
        return searches.run(clips=clip_of(clip, pointer))

    return routes


def search_page(archive: Archive, show: Renderer, searches: FaceSearches) -> APIRouter:
    """Return the route of the search page."""
    routes = APIRouter(include_in_schema=False)

    @routes.get("/search")
    def search(
        request: Request,
        q: Words = "",
        like: Words = "",
        found: Words = "",
        page: PageNumber = 1,
        people: PageNumber = 1,
        files: PageNumber = 1,
        said: PageNumber = 1,
    ) -> Response:
        ranking = searches.get(found)
        if like and not ranking:
            query = urlencode({"like": like, "found": searches.run(like=like).id})
            return RedirectResponse(f"{request.state.home}/search?{query}", 303)

        def by_face(view: Lister) -> dict[str, Any]:
            matches, others = (ranking.matches, ranking.others) if ranking else ([], [])
            shown = Page.of(matches, page, FACES)
            return dict(
                ranking=ranking,
                matches=Page(view.tracks.in_order(shown.items), page, shown.has_more),
                others=Page(view.tracks.in_order([] if shown.has_more else others), 1, False),
            )

        if found:
            return show(request, "search_face", by_face)
        with captured_warnings() as notes:
            lines = archive.transcript(says=q) if q.strip() else []

        def by_words(view: Lister) -> dict[str, Any]:
            everybody = view.people.largest(True, None, 0) if q.strip() else []
            named = [each for each in everybody if has_words(q, each.person or "")]
            numbers = view.files.with_words(q) if q.strip() else []
            shown = Page.read(lambda n, at: view.files.listed(numbers[at : at + n]), files, CARDS)
            return dict(
                q=q.strip(),
                people=Page.of(named, people, CARDS),
                faceless={p.id for p in named if not p.tracks} - view.people.enrolled(),
                lines=Page.of(lines, said, LINES),
                files=shown,
                casts=view.people.casts(each.id for each in shown.items),
                counts=dict(people=len(named), lines=len(lines), files=len(numbers)),
                notes=notes,
            )

        return show(request, "search", by_words)

    return routes
