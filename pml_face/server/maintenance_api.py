"""The routes that erase tracks, remove videos, and back up and restore an archive."""

import shutil
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, UploadFile
from fastapi.responses import Response

from pml_face.archive import Archive, ArchiveInfo, ids
from pml_face.errors import ArchiveError, DataError, OutputError
from pml_face.files.storage import scratch_beside
from pml_face.server.downloads import download, openapi_file
from pml_face.server.index_job import IndexJob
from pml_face.server.schemas import (
    EraseRequest,
    ForgetResponse,
    RemoveRequest,
    RemoveResponse,
    done,
)


def largest_backup(archive: Archive) -> float:
    """Return the size of the largest backup that the disk has room to restore, in megabytes.

    A restore needs room for three copies.
    """
    return shutil.disk_usage(archive.path.resolve().parent).free / 3e6


def refuse_if_restored(archive: Archive, request: Request) -> None:
    """Refuse a change from a page that was opened before a backup was restored.

    The ids on that page may now belong to other people or tracks.
    """
    if request.method == "POST" and (seen := request.headers.get("x-last-restore")) is not None:
        with archive.browsing() as view:
            if seen != view.last_restore():
                raise HTTPException(412, "nothing was saved, as a backup has been restored")


def maintenance_routes(archive: Archive, index_job: IndexJob) -> APIRouter:
    """Return the routes that erase tracks, remove videos, and back up and restore the archive."""
    routes = APIRouter()

    @routes.post("/erase")
    def erase(asked: EraseRequest) -> ForgetResponse:
        """Erase single tracks permanently."""
        return done(lambda: archive.erase(asked.ids, dry_run=asked.dry_run), ForgetResponse)

    @routes.post("/remove")
    def remove(asked: RemoveRequest) -> RemoveResponse:
        """Remove videos from the archive. Their files are never touched."""
        videos = [f"v{ids.number(each, 'v')}" for each in asked.videos]
        return done(lambda: archive.remove(videos), RemoveResponse)

    @routes.get("/backup", **openapi_file("application/octet-stream"))
    def backup() -> Response:
        """Download a complete, checked copy of the archive."""
        return download(f"{archive.path.stem}-backup.pmla", archive.backup_into)

    @routes.post("/restore")
    def restore(backup: UploadFile) -> ArchiveInfo:
        """Replace the archive with an uploaded backup. Changes made since are lost."""
        with (
            index_job.while_idle(),
            scratch_beside(archive.path.resolve(), is_private=True) as scratch,
        ):
            with scratch.open("wb") as file:
                shutil.copyfileobj(backup.file, file)
            try:
                _check_videos(Archive(scratch))
                return Archive.restore(scratch, archive.path).info()
            except OutputError as error:
                raise DataError(
                    "that is the backup of another archive, with none of this one's videos; "
                    "`pml-face restore --force` restores it all the same"
                ) from error
            except ArchiveError as error:
                raise DataError(str(error).replace(str(scratch), "the upload")) from error

    def _check_videos(uploaded: Archive) -> None:
        """Refuse a backup that adds videos from outside the allowed folders.

        Otherwise an upload could make the server send any video on this machine.
        """
        for path in archive.never_indexed(uploaded.paths()):
            if Path(path).exists() and not index_job.allows(Path(path).resolve()):
                raise DataError(
                    "that backup has videos outside the folders that the app may add; "
                    "restore it with `pml-face restore`"
                )

    return routes
