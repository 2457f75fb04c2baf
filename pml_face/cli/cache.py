"""Commands for the cache and for published weights."""

from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import App
from rich.filesize import decimal

from pml_face.cli import console
from pml_face.cli.options import Force, Json, check_folders
from pml_face.errors import PmlFaceError
from pml_face.names import counted

if TYPE_CHECKING:
    from pml_face.extraction.cache import CacheUsage

cache = App(name="cache", help="Show or clear the cache of features and exported networks.")


def download(*names: str, out: Path | None = None, force: Force = False, json: Json = False) -> int:
    """Fetch published weights now, for a machine that will be offline.

    Parameters
    ----------
    names
        sface, yunet, edgeface, facenet, dinov2, lr-asd or whisper (default: the first four).
    out
        Put them in this folder, to carry to another machine and name in PML_FACE_MODELS.
    """
    from pml_face.faces import downloads
    from pml_face.networks.published import PUBLISHED

    wanted = list(dict.fromkeys(name.lower() for name in names or PUBLISHED))
    downloads.check_names(wanted)
    check_folders(out)
    done = []
    for name in wanted:
        try:
            done.append(downloads.download(name, out, force))
        except PmlFaceError as error:
            console.error(str(error))
        except OSError as error:
            console.error(f"{error.filename}: {error.strerror}; name another folder with --out")
    if json:
        console.show_json(done)
    else:
        console.show_table({"Network": d.name, "File": d.path, "Terms": d.terms} for d in done)
    return 0 if len(done) == len(wanted) else 1


@cache.command
def info(*, json: Json = False) -> None:
    """Show where the cache is, and how much it holds."""
    from pml_face.extraction.cache import usage

    _show(held := usage(), "The cache in {} holds", json)
    if not json:
        days, gigabytes = held.limits.days, held.limits.gigabytes
        console.say(f"Features go after {days:g} days without use, or beyond {gigabytes:g} GB")


@cache.command(name="clear")
def clear_cache(*, json: Json = False) -> None:
    """Delete all cached features and networks. Models and downloaded weights stay."""
    from pml_face.extraction.cache import clear

    _show(clear(), "Deleted from {}:", json)


def _show(usage: "CacheUsage", opening: str, json: bool) -> None:
    if json:
        console.show_json(usage)
    else:
        features = f"{decimal(usage.feature_bytes)} of features of {counted(usage.clips, 'clip')}"
        networks = f"{decimal(usage.network_bytes)} of networks"
        console.say(f"{opening.format(usage.folder)} {features}, and {networks}")
