"""Commands for the cache."""

from typing import TYPE_CHECKING

from cyclopts import App
from rich.filesize import decimal

from pml_face.cli import console
from pml_face.cli.options import Json
from pml_face.names import counted

if TYPE_CHECKING:
    from pml_face.data.cache import CacheUsage

cache = App(name="cache", help="Show or clear the cache of features and exported networks.")


@cache.command
def info(*, json: Json = False) -> None:
    """Show where the cache is, and how much it holds."""
    from pml_face.data.cache import usage

    _show(usage(), "The cache in {} holds", json)


@cache.command(name="clear")
def clear_cache(*, json: Json = False) -> None:
    """Delete all cached features and networks. Models are not touched."""
    from pml_face.data.cache import clear

    _show(clear(), "Deleted from {}:", json)


def _show(usage: "CacheUsage", opening: str, json: bool) -> None:
    if json:
        console.show_json(usage)
    else:
        features = f"{decimal(usage.feature_bytes)} of features of {counted(usage.clips, 'clip')}"
        networks = f"{decimal(usage.network_bytes)} of networks"
        console.say(f"{opening.format(usage.folder)} {features}, and {networks}")
