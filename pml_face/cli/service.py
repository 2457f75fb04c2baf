"""Commands that run until they are stopped."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from pml_face.cli import console
from pml_face.cli.options import Json, NamingFlags, ReadingFlags, given
from pml_face.errors import ResourceError
from pml_face.report.formats import UNKNOWN, clock
from pml_face.stores import open_people


def serve(
    file: Path,
    /,
    *,
    host: str = "127.0.0.1",
    port: int = 8765,
    folder: list[Path] | None = None,
    read_only: bool = False,
    allow_host: list[str] | None = None,
    max_upload: float = 200,
    naming: NamingFlags | None = None,
    reading: ReadingFlags | None = None,
    json: Json = False,
) -> None:
    """Open an archive in the browser, or call a model or an archive over HTTP.

    Parameters
    ----------
    file
        An archive or a model. A new name that ends in .pmla makes an empty archive.
    host
        The address to listen on (default 127.0.0.1, which only this machine can reach).
    port
        The port (default 8765; 0 takes any free one).
    folder
        Let the app add this folder, and those within it. Give it again for more.
    read_only
        Print a link that can search and watch, and change nothing.
    allow_host
        Answer to this host name too, as behind a proxy.
    max_upload
        The largest upload, in megabytes (default 200).
    """
    try:
        from pml_face import server
    except ModuleNotFoundError as error:
        raise ResourceError(
            "serve needs the extra of that name: pip install 'pml-face[serve]'"
        ) from error

    def announce(link: str) -> None:
        if json:
            console.show_line({"link": link})
        else:
            console.say(f"Serving {file}{' read-only' * read_only} at {link} (Ctrl-C stops it)")

    with suppress(KeyboardInterrupt):
        server.serve(
            file,
            host,
            port,
            hosts=allow_host or (),
            read_only=read_only,
            announce=announce,
            folders=folder or (),
            max_upload=max_upload,
            **given(naming, reading),
        )


def watch(
    model: Path,
    source: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    naming: NamingFlags | None = None,
    reading: ReadingFlags | None = None,
    json: Json = False,
) -> None:
    """Name people while they are on screen.

    Parameters
    ----------
    model
        A file that train wrote, or an archive.
    source
        A camera's number, an RTSP or HTTP stream's URL, a pipe, or - for standard input.
    """
    from pml_face import live

    with suppress(KeyboardInterrupt):
        for each in live.watch(open_people(model, **given(naming, reading)), source):
            if json:
                console.show_line(each)
                continue
            who = each.person or f"({UNKNOWN})"
            what = {"enter": "enters", "name": f"is {who}", "leave": f"leaves: {who}"}[each.event]
            console.say(f"{clock(each.time)}  Face {each.track} {what}")
