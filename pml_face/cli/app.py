"""Registration of the commands, and conversion of errors into messages and exit statuses."""

import os
import sys
from collections.abc import Callable, Sequence
from importlib import metadata

from cyclopts import App, CycloptsError, Group, Parameter

from pml_face.cli import (
    archive,
    cache,
    console,
    demo,
    maintenance,
    models,
    people,
    redaction,
    research,
    search,
    service,
    timeline,
    transcript,
    wildcards,
)
from pml_face.errors import PmlFaceError, UsageError

app = App(
    name="pml-face",
    help="Recognise people in video. Start with `pml-face demo`. Add `--debug` for tracebacks.",
    version=lambda: metadata.version("pml-face"),
    default_parameter=Parameter(negative=(), show_default=False),
    result_action="return_value",
)


def _add_group(title: str, *commands: Callable[..., int | None]) -> Group:
    group = Group.create_ordered(title)
    for command in commands:
        app.command(command, group=group)
    return group


def run(arguments: list[str]) -> int:
    """Run one command and return its exit status, without catching its errors."""
    command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
    return command(*bound.args, **bound.kwargs) or 0


_add_group(
    "Recognise", demo.command(run), models.train, models.classify, models.verify, timeline.scan
)
_add_group(
    "Keep an archive",
    archive.index,
    search.find,
    people.people,
    archive.label,
    archive.undo,
    search.export,
    transcript.transcript,
    maintenance.remove,
    maintenance.erase,
    maintenance.backup,
    maintenance.restore,
)
_add_group("Publish", redaction.redact)
_add_group("Keep running", service.serve, service.watch)
_add_group(
    "Study and prepare",
    research.evaluate,
    timeline.cluster,
    timeline.track,
    research.extract,
    research.adapt,
)
cache.cache.group = _add_group(
    "Look after", models.info, models.enroll, models.rename, models.forget, models.refit
)
app.command(cache.download, group=cache.cache.group)
app.command(cache.cache)

_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return 0 for success, 1 for a failure or 2 for wrong usage."""
    tokens = list(sys.argv[1:] if arguments is None else arguments)
    if os.name == "nt":
        tokens = wildcards.expanded(tokens)
    debug = "--debug" in tokens
    console.allow_any_name()
    try:
        with console.reporting(debug):
            return run([token for token in tokens if token != "--debug"])
    except CycloptsError as error:
        console.error(f"{error} See --help.")
        return 2
    except KeyboardInterrupt as interruption:
        advice = getattr(
            interruption, "__notes__", ["run the command again to go on from the cache"]
        )
        console.error(f"interrupted; {advice[0]}")
        return _INTERRUPTED
    except BrokenPipeError:  # as in `pml-face ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        if debug:
            raise
        console.error(_explain(error))
        return 2 if isinstance(error, UsageError) else 1


def _explain(error: Exception) -> str:
    if isinstance(error, PmlFaceError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "out of memory"
    return f"unexpected {type(error).__name__}: {error} (--debug shows the traceback)"
