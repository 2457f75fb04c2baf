"""A fine-tuning run: collect tracks, train with checkpoints, and save for transformers."""

import hashlib
import logging
import os
import shutil
import time
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import torch

from pml_face import progress
from pml_face.adapt.tracks import crop_tracks, find_clips
from pml_face.adapt.trainer import StepResult, Trainer
from pml_face.arrays import Image
from pml_face.errors import DataError
from pml_face.extraction import Extractor
from pml_face.faces.embedders.dinov2 import Dinov2
from pml_face.faces.encoder import locate_weights
from pml_face.files.storage import remove_leftovers, replacing
from pml_face.files.table import write_table
from pml_face.media import files
from pml_face.names import counted
from pml_face.networks.device import choose_device
from pml_face.settings import Adaptation, Extraction, Reading, Seeding, Settings

log = logging.getLogger(__name__)

_CHECKPOINT, _LOG = "checkpoint.pt", "log.csv"
_CHECKPOINT_EVERY = 60  # seconds
_REPORT_EVERY = 20  # steps
_COLLAPSED_BELOW = 0.25


@dataclass(frozen=True)
class Adapted:
    """The result of `adapt`: the folder of the new weights, and each training step's losses."""

    folder: str
    tracks: int
    device: str
    history: tuple[StepResult, ...]


def adapt(
    sources: Iterable[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    config: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Adapted:
    """Train DINOv2 further on the face tracks of videos, folders or data sets, using no names.

    Called again after an interruption, it goes on from its last checkpoint. `options` are the
    fields of `Settings`; `weights` names the checkpoint to start from.
    """
    groups, folder = (Extraction, Reading, Adaptation, Seeding), Path(out)
    settings = Settings.resolve(config, groups, **options | {"embedder": "dinov2"})
    extraction, reading = settings.part(Extraction), settings.part(Reading)
    if folder.exists() and not (folder / _CHECKPOINT).exists() and files.visible(folder):
        raise DataError(f"{folder}: the folder is not empty, and holds no run to resume")
    weights = locate_weights(extraction, reading.weights, {}).get("dinov2")
    start = Dinov2(extraction, choose_device(reading.device), weights)
    backbone = start.backbone()

    # Tracking needs some embedder to tell faces apart, and this one needs no download.
    tracking = extraction.model_copy(update={"embedder": "hog"})
    extractor = Extractor(tracking, reading.model_copy(update={"weights": ()}))
    tracks = crop_tracks(find_clips(sources), extractor)
    if len(tracks) < 2:
        found = counted(len(tracks), "face track")
        raise DataError(f"found {found} of two frames or more; adapting needs at least two")
    log.info("Adapting on %s, on %s", counted(len(tracks), "track"), start.device.name)

    plan = settings.part(Adaptation)
    trainer = Trainer(backbone, tracks, plan, settings.seed, start.device.name)
    run = _describe_run(plan, settings.seed, start.fingerprint(), tracks)
    _resume(trainer, folder, run)
    _train(trainer, plan.steps, folder, run)
    _export(trainer, folder)
    return Adapted(str(folder), len(tracks), start.device.name, tuple(trainer.history))


def _describe_run(
    plan: Adaptation, seed: int, weights: str, tracks: Sequence[Image]
) -> dict[str, Any]:
    """Return the settings and checksums that a checkpoint must match to be resumed."""
    crops = hashlib.sha256()
    for track in tracks:
        crops.update(track.tobytes())
    return plan.model_dump() | {"seed": seed, "weights": weights, "clips": crops.hexdigest()}


def _resume(trainer: Trainer, folder: Path, run: dict[str, Any]) -> None:
    if not (path := folder / _CHECKPOINT).exists():
        return
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
        differing = [key for key in run if saved["run"][key] != run[key]]
    except Exception as error:  # torch raises many kinds for a bad file
        raise DataError(f"{path}: the checkpoint is damaged; choose a new --out") from error
    if differing:
        raise DataError(
            f"{folder} holds an unfinished run with other {', '.join(differing)}; "
            "repeat its command, or choose a new --out"
        )
    trainer.restore(saved)
    log.info("Resuming after step %d", len(trainer.history))


def _train(trainer: Trainer, steps: int, folder: Path, run: dict[str, Any]) -> None:
    saved_at = -float("inf")
    with progress.task("Adapting", steps) as update:
        while len(trainer.history) < steps:
            step = trainer.step().step
            update(step)
            if step % _REPORT_EVERY == 0 or step == steps:
                report(trainer.history[-_REPORT_EVERY:])
            if time.monotonic() - saved_at > _CHECKPOINT_EVERY:
                with replacing(folder / _CHECKPOINT, True) as scratch, scratch.open("wb") as file:
                    torch.save(trainer.state() | {"run": run}, file)
                _write_log(trainer, folder)
                saved_at = time.monotonic()


def report(recent: Sequence[StepResult]) -> None:
    """Log the mean of recent steps, and warn if they show a collapse."""
    _, image, patch, koleo, use = map(fmean, zip(*map(astuple, recent), strict=True))
    summary = "Step %d: image loss %.3f, patch loss %.3f, KoLeo %.3f, prototype use %.0f%%"
    log.info(summary, recent[-1].step, image, patch, koleo, 100 * use)
    if use < _COLLAPSED_BELOW:
        log.warning("Training may be collapsing: most faces go to the same few prototypes")


def _write_log(trainer: Trainer, folder: Path) -> None:
    write_table(
        folder / _LOG, [each.name for each in fields(StepResult)], map(astuple, trainer.history)
    )


def _export(trainer: Trainer, folder: Path) -> None:
    """Save the teacher's backbone and the log into `folder`.

    The checkpoint is deleted last, so an interrupted export can be resumed.
    """
    with TemporaryDirectory(prefix=".", dir=folder) as scratch:
        trainer.teacher.backbone.save_pretrained(scratch)
        for file in Path(scratch).iterdir():
            shutil.copymode(folder / _CHECKPOINT, file)
            file.replace(folder / file.name)
    _write_log(trainer, folder)
    remove_leftovers(folder)
    (folder / _CHECKPOINT).unlink()
