"""The routes that take things out of an archive, and that give and take its backups."""

import shutil
from pathlib import Path

from fastapi import APIRouter, UploadFile
from fastapi.responses import Response

from pml_face.archive import Archive, ArchiveInfo
from pml_face.archive.tables import ids
from pml_face.errors import ArchiveError, DataError
from pml_face.files.storage import scratch_beside
from pml_face.server.adding import FolderAdder
from pml_face.server.changes import DoneForgetting, DoneRemoving, Erasing, Removing, done
from pml_face.server.downloads import download, gives


def keeping_routes(archive: Archive, adder: FolderAdder) -> APIRouter:
    routes = APIRouter()

    @routes.post("/erase")
    def erase(asked: Erasing) -> DoneForgetting:
        """Erase single tracks for good."""
        return done(lambda: archive.erase(asked.ids, dry_run=asked.dry_run), DoneForgetting)

    @routes.post("/remove")
    def remove(asked: Removing) -> DoneRemoving:
        """Drop videos from the archive. Their files are never touched."""
        videos = [f"v{ids.number(each, 'v')}" for each in asked.videos]
        return done(lambda: archive.remove(videos), DoneRemoving)

    @routes.get("/backup", **gives("application/octet-stream"))
    def backup() -> Response:
        """A whole, checked copy of the archive."""
        return download(f"{archive.path.stem}-backup.pmla", archive.backup_into)

    @routes.post("/restore")
    def restore(backup: UploadFile) -> ArchiveInfo:
        """Put a backup in the archive's place. What was done since is lost."""
        with scratch_beside(archive.path.resolve(), is_private=True) as scratch:
            with scratch.open("wb") as file:
                shutil.copyfileobj(backup.file, file)
            try:
                _check_videos(Archive(scratch))
                return Archive.restore(scratch, archive.path).info()
            except ArchiveError as error:
                raise DataError(str(error).replace(str(scratch), "the upload")) from error

    def _check_videos(uploaded: Archive) -> None:
        """Or else an upload could make the service give out any video on this machine."""
        known = {video.path for video in archive.videos()}
        for path in uploaded.paths():
            if path not in known and Path(path).exists() and not adder.allows(Path(path).resolve()):
                raise DataError(
                    "that backup has videos outside the folders that the app may add; "
                    "restore it with `pml-face restore`"
                )

    return routes
