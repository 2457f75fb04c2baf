"""The app's pages. They only read; their scripts make every change through the API."""

import shlex
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from pml_face.archive import Archive
from pml_face.server.adding import FolderAdder
from pml_face.server.rendering import render

Page = Annotated[int, Query(ge=1, le=10**6)]
_CARDS, _FACES, _ROWS = 60, 120, 200


def page_routes(archive: Archive, adder: FolderAdder, max_upload: float) -> APIRouter:
    routes = APIRouter(include_in_schema=False)

    def window(page: int, size: int) -> dict[str, Any]:
        """One more than fits, which tells whether there is a next page."""
        return {"limit": size + 1, "offset": (page - 1) * size}

    @routes.get("/")
    def people(request: Request, page: Page = 1, named: Page = 1) -> HTMLResponse:
        return render(
            request,
            "people.html",
            named=archive.people(named=True, **window(named, _CARDS)),
            groups=archive.people(named=False, **window(page, _CARDS)),
            names=archive.names(),
            pages={"named": named, "page": page},
            size=_CARDS,
        )

    @routes.get("/people/{owner}")
    def person(
        request: Request, owner: str, guesses: Page = 1, confirmed: Page = 1
    ) -> HTMLResponse:
        return render(
            request,
            "person.html",
            owner=archive.person(owner),
            guesses=archive.tracks(owner, confirmed=False, **window(guesses, _FACES)),
            confirmed=archive.tracks(owner, confirmed=True, **window(confirmed, _FACES)),
            names=archive.names(),
            pages={"guesses": guesses, "confirmed": confirmed},
            size=_FACES,
        )

    @routes.get("/review")
    def review(request: Request, skip: Annotated[int, Query(ge=0, le=10**6)] = 0) -> HTMLResponse:
        question = next(iter(archive.questions(skip + 1)[skip:]), None)
        return render(request, "review.html", question=question, skip=skip, names=archive.names())

    @routes.get("/videos")
    def videos(request: Request, page: Page = 1) -> HTMLResponse:
        listed = archive.videos()[(page - 1) * _ROWS :][: _ROWS + 1]
        return render(request, "videos.html", videos=listed, pages={"page": page}, size=_ROWS)

    @routes.get("/videos/{video}")
    def video(request: Request, video: str) -> HTMLResponse:
        return render(request, "video.html", video=archive.video(video))

    @routes.get("/search")
    def search(request: Request) -> HTMLResponse:
        return render(request, "search.html", max_upload=max_upload, names=archive.names())

    @routes.get("/add")
    def add(request: Request) -> HTMLResponse:
        return render(
            request, "add.html", roots=adder.roots, archive=shlex.quote(str(archive.path))
        )

    @routes.get("/archive")
    def keep(request: Request) -> HTMLResponse:
        ignored = archive.ignored(_CARDS)
        return render(
            request, "keep.html", info=archive.info(), ignored=ignored, names=archive.names()
        )

    return routes
