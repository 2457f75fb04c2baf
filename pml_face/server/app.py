"""Building the ASGI application from its routes and its access checks."""

import logging
import mimetypes
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, singledispatch
from importlib import metadata
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.responses import Response
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from pml_face.archive import Archive
from pml_face.archive.archive_people import ArchivePeople
from pml_face.errors import UsageError
from pml_face.people import PeopleStore
from pml_face.server import problems
from pml_face.server.archive_api import archive_routes
from pml_face.server.exports import export_routes
from pml_face.server.guard import Guard
from pml_face.server.index_job import IndexJob
from pml_face.server.maintenance_api import largest_backup, maintenance_routes, refuse_if_restored
from pml_face.server.media_api import media_routes
from pml_face.server.moment_pages import moment_pages
from pml_face.server.pages import Renderer, file_pages, upkeep_pages
from pml_face.server.people_api import model_routes, naming_routes
from pml_face.server.people_pages import people_pages
from pml_face.server.query_api import query_routes
from pml_face.server.redaction_api import redaction_routes
from pml_face.server.responses import AnyJson, render
from pml_face.server.search_page import FaceSearches, search_page, search_routes
from pml_face.server.upload_queue import UploadQueue
from pml_face.server.uploads import FOR_UPLOADS
from pml_face.settings import Reading
from pml_face.stores import open_people

log = logging.getLogger(__name__)

MAX_UPLOAD = 200.0


def create_app(
    path: str | os.PathLike[str],
    token: str,
    *,
    folders: Iterable[str | os.PathLike[str]] = (),
    hosts: Iterable[str] = (),
    any_address: bool = False,
    max_upload: float = MAX_UPLOAD,
    read_only: bool = False,
    **options: Any,
) -> FastAPI:
    """Return the ASGI application for a model or an archive.

    Parameters
    ----------
    folders
        Those within which folders may be added to an archive.
    hosts, any_address
        The host names to answer to besides loopback's, and whether to answer to any IP address.
    max_upload
        The largest request, in megabytes.
    read_only
        Refuse every request but those that search and watch.
    options
        As for `Recognizer.load`.
    """
    if not (token and token.isascii() and token.isprintable() and " " not in token):
        raise UsageError("the token must be ASCII letters, digits or signs, with no spaces")
    if not 0 < max_upload < 10**6:
        raise UsageError(f"max_upload must be a number of megabytes, not {max_upload}")
    if read_only and (folders := list(folders)):
        raise UsageError("a read-only service adds no folders; leave out --folder")
    app = FastAPI(
        title="pml-face", version=metadata.version("pml-face"), docs_url=None, redoc_url=None
    )
    # The guard checks the token. This only tells OpenAPI of it.
    api = APIRouter(
        prefix="/api",
        dependencies=[Depends(HTTPBearer(auto_error=False)), Depends(UploadQueue())],
        responses=problems.RESPONSES,
        default_response_class=AnyJson,
    )
    served = open_people(path, create=not read_only, **options | FOR_UPLOADS)
    site = _Site(app, api, path, list(folders), max_upload, options)
    max_backup = _add_own_routes(served, site)
    api.include_router(naming_routes(served, max_upload))
    app.include_router(api)
    # On Windows these come from the registry, where other programs may have set them to text.
    for kind, suffix in [("text/javascript", ".js"), ("text/css", ".css")]:
        mimetypes.add_type(kind, suffix)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app.state.served, app.state.has_pages = served, served.keeps_tracks
    for error in problems.FORESEEN:
        app.add_exception_handler(error, problems.answer)
    known = {"localhost", *(host.lower() for host in hosts)}
    app.add_middleware(Guard, token, known, any_address, max_upload, max_backup, read_only)
    return app


@dataclass(frozen=True)
class _Site:
    """The application that is being built, and the arguments of `create_app`."""

    app: FastAPI
    api: APIRouter
    path: str | os.PathLike[str]
    folders: list[str | os.PathLike[str]]
    max_upload: float
    options: dict[str, Any]


@singledispatch
def _add_own_routes(served: PeopleStore, site: _Site) -> Callable[[], float] | None:
    """Add the routes that depend on the kind of store, and return its limit on a backup's size."""
    if site.folders:
        raise UsageError("only an archive can add folders; `pml-face index` makes one")
    site.api.include_router(model_routes(served))

    @site.app.get("/", include_in_schema=False)
    def about(request: Request) -> Response:
        return render(request, "model.html", path=site.path)

    return None


@_add_own_routes.register
def _add_archive_routes(served: ArchivePeople, site: _Site) -> Callable[[], float]:
    archive, api = served.archive, site.api
    reading = {key: each for key, each in site.options.items() if key in Reading.model_fields}
    indexer = IndexJob(Archive(site.path, **reading), site.folders)
    api.dependencies.append(Depends(partial(refuse_if_restored, archive)))
    api.include_router(archive_routes(archive, indexer))
    api.include_router(media_routes(archive))
    api.include_router(query_routes(archive))
    api.include_router(redaction_routes(archive))
    api.include_router(maintenance_routes(archive, indexer))
    api.include_router(export_routes(archive))
    api.include_router(search_routes(searches := FaceSearches(archive)))
    show = Renderer(archive, site.max_upload)
    site.app.include_router(people_pages(archive, show))
    site.app.include_router(file_pages(archive, show))
    site.app.include_router(moment_pages(archive, show))
    site.app.include_router(search_page(archive, show, searches))
    site.app.include_router(upkeep_pages(archive, show, indexer))
    return partial(largest_backup, archive)
