"""The flags that several commands share. One that is not given is left to the config file."""

import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from pml_face.errors import OutputError, UsageError
from pml_face.files.outputs import OutputKind

if TYPE_CHECKING:
    from pml_face.media import Clip

Json = Annotated[bool, Parameter(name="--json", help="Print JSON, for programs.")]
Force = Annotated[
    bool,
    Parameter(name="--force", help="Let an output replace a file that was changed or is not ours."),
]

_FEATURES, _LEARNING, _NAMING, _READING = map(
    Group.create_ordered, ["Features", "Learning", "For this run", "Reading clips"]
)


@Parameter(name="*", group=_FEATURES)
@dataclass(frozen=True, kw_only=True)
class FeatureFlags:
    embedder: str | None = None
    """sface (default), edgeface, facenet, hog, pixels, dinov2 or onnx. Join them with +."""
    detector: str | None = None
    """mtcnn or yunet (default: yunet with sface or edgeface, and mtcnn otherwise)."""
    fps: float | None = None
    """Frames sampled each second (default 5)."""
    min_face: int | None = None
    """Smallest face to look for, in pixels (default 20 in SD, 34 in 1080p, 45 in 4K)."""
    onnx_mean: float | None = None
    """Subtracted from an onnx network's input (default 127.5)."""
    onnx_std: float | None = None
    """Divides an onnx network's input (default 127.5)."""
    onnx_bgr: bool | None = None
    """The onnx network takes BGR."""
    config: Path | None = None
    """A TOML file of settings, which flags override."""


@Parameter(name="*", group=_LEARNING)
@dataclass(frozen=True, kw_only=True)
class LearningFlags:
    method: str | None = None
    """auto (default), pml, pml-paper, pm, gda, pml-gda, mean, lda-mean, emd, sinkhorn, msm, dcc,
    ahisd, chisd or cdl."""
    rank: int | None = None
    """Directions kept of each clip (default 10, or fewer if the method chooses so)."""
    dim: int | None = None
    """Dimension that W maps to (default 200), or for auto acts on (default 300)."""
    alpha: float | None = None
    """Weight of different-person pairs (default 0.2)."""
    cost: str | None = None
    """What the descent of auto or pml lowers: distance (default), paper or none."""
    rounds: int | None = None
    """Rounds of the descent (default 3)."""
    cg_steps: int | None = None
    """Conjugate gradient steps in each round (default 3)."""
    penalty: float | None = None
    """How strongly the cost `distance` holds W near its start (default 0.02)."""
    views: int | None = None
    """Degraded copies of each photo that auto learns from (default 8; 0 turns them off)."""
    false_alarm: float | None = None
    """Share of strangers that may be given a name (default 0.01)."""
    seed: int | None = None
    """Seeds all random choices (default 0)."""


@Parameter(name="*", group=_NAMING)
@dataclass(frozen=True, kw_only=True)
class NamingFlags:
    false_alarm: float | None = None
    """Share of strangers that may be given a name, in place of the model's."""
    threshold: float | None = None
    """A fixed distance beyond which a face is unknown."""
    min_confidence: float | None = None
    """Treat a name as unknown if its probability is below this, from 0 to 1."""
    min_face: int | None = None
    """Smallest face to look for, in pixels, in place of the model's."""


@Parameter(name="*", group=_READING)
@dataclass(frozen=True, kw_only=True)
class ReadingFlags:
    cropped: bool | None = None
    """The input is face crops already: resize, with no detection or alignment."""
    weights: list[str] | None = None
    """The embedder's FILE, or NAME=FILE once for each network, as in yunet=FILE."""
    device: str | None = None
    """auto (default, which takes a GPU for long jobs), cpu, cuda or cuda:N."""
    jobs: int | None = None
    """Processes that read at once (default: as many as the footage repays, up to the cores)."""
    scheduler: str | None = None
    """Address of a Dask scheduler to spread the clips over."""
    stream: int | None = None
    """Which stream to read, in files with several, as the warning about them numbers it."""
    no_cache: bool | None = None
    """Neither read nor write cached features."""


def given(*groups: Any) -> dict[str, Any]:
    """Return the flags that the user gave, as the library's keyword arguments."""
    flags = {key: value for group in groups if group for key, value in asdict(group).items()}
    if flags.pop("no_cache", None):
        flags["cache"] = False
    return {key: value for key, value in flags.items() if value is not None}


def files_named(features: FeatureFlags | None, reading: ReadingFlags | None) -> list[str | Path]:
    """Return the input files that these flags name: the config file and any weights."""
    weights = (reading and reading.weights) or []
    config = [features.config] if features and features.config else []
    return [*config, *weights, *(entry.partition("=")[2] for entry in weights)]


def pointing(clip: str, start: str | None, end: str | None, at: str | None) -> "Clip":
    """Return a `Clip` limited to the time range and face that --start, --end and --at select."""
    from pml_face.datasets.dataset import pointed_clip
    from pml_face.files.cells import Cells

    x, comma, y = (at or "").replace(";", ",").partition(",")
    if at and not (comma and x.strip() and y.strip()):
        raise UsageError(f"--at is {at!r}, not X,Y as fractions of the frame, such as 0.25,0.4")
    cells = {"start": start or "", "end": end or "", "x": x, "y": y}
    return pointed_clip(clip, Cells({name: cell.strip() for name, cell in cells.items()}))


def require(inputs: tuple[str, ...], what: str) -> None:
    """Raise `UsageError` if no input was given. `what` names the kind of input."""
    if not inputs:
        raise UsageError(f"give at least one {what}")


def check_outputs(
    outputs: list[tuple[Path | None, OutputKind]], inputs: Iterable[str | Path | None], force: bool
) -> None:
    """Raise `UsageError` if an output cannot be written or would replace a file of the user's.

    Commands call this before any long work.
    """
    taken = {Path(path).resolve() for path in inputs if path}
    for path, kind in outputs:
        if path is None:
            continue
        if path.resolve() in taken and not path.is_dir():
            raise UsageError(
                f"{path} is already in use by this command; name another file to write"
            )
        try:
            kind.check(path, force)
        except OutputError as error:
            raise UsageError(str(error)) from error
        taken.add(path.resolve())
        check_folders(path.parent)


def check_folders(*folders: Path | None) -> None:
    """Raise `UsageError` for a folder that can be neither written nor created."""
    for folder in filter(None, folders):
        nearest = next(each for each in [folder, *folder.absolute().parents] if each.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise UsageError(f"{nearest} is not a folder open to writing")
