"""DINOv2's training step, and the state that a checkpoint saves."""

import copy
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pml_face.adapt import losses
from pml_face.adapt.networks import Network
from pml_face.adapt.views import Views, draw_views
from pml_face.arrays import Image
from pml_face.errors import DataError
from pml_face.settings import Adaptation

_KOLEO_WEIGHT = 0.1
_MOMENTUM = (0.992, 1.0)
_TEACHER_TEMPERATURE, _TEMPERATURE_RAMP = (0.04, 0.07), 0.3
_HEAD_RATE = 5e-4
_WARM_UP = 0.05
_LARGEST_GRADIENT = 3.0


@dataclass(frozen=True)
class StepResult:
    """The losses of one training step.

    `prototype_use` falls toward 0 if training collapses.
    """

    step: int
    image_loss: float
    patch_loss: float
    koleo_loss: float
    prototype_use: float


class Trainer:
    """Trains a student network against a teacher that is its exponential moving average.

    Each step's randomness comes from the seed and the step's number alone, so a resumed run takes
    the same steps as an unbroken one.
    """

    def __init__(
        self, backbone: Any, tracks: Sequence[Image], settings: Adaptation, seed: int, device: str
    ) -> None:
        self._tracks, self._settings, self._seed, self._device = tracks, settings, seed, device
        self._patch = backbone.config.patch_size
        self.history: list[StepResult] = []
        with self._seeded(0):
            # In eval mode, as dropout would draw on a GPU's generator, which is not seeded.
            self.student = Network(backbone, settings.blocks, settings.prototypes).to(device).eval()
        self.teacher = copy.deepcopy(self.student).requires_grad_(False)
        groups = [self.student.head_parameters(), list(self.student.top.parameters())]
        self.optimiser = torch.optim.AdamW([{"params": g} for g in groups], weight_decay=0.04)

    def step(self) -> StepResult:
        """Train on one batch, update the teacher, and return the losses."""
        done = len(self.history) / self._settings.steps
        with self._seeded(len(self.history) + 1):
            views = self._draw()
        self._set_rates(done)
        image, patch, koleo, use = self.losses(views, _teacher_temperature(done))
        total = image + self._settings.patch_weight * patch + _KOLEO_WEIGHT * koleo
        self.optimiser.zero_grad()
        total.backward()
        torch.nn.utils.clip_grad_norm_(self.student.learning_parameters(), _LARGEST_GRADIENT)
        self.optimiser.step()
        self._move_teacher(_cosine(*_MOMENTUM, done))
        step = StepResult(len(self.history) + 1, image.item(), patch.item(), koleo.item(), use)
        self.history.append(step)
        return step

    def losses(self, views: Views, temperature: float) -> tuple[Tensor, Tensor, Tensor, float]:
        """Return the image, patch and KoLeo losses, and the share of prototypes in use."""
        tracks, centring = len(views.wide) // 2, self._settings.centring
        masks = views.masks if self._settings.patch_weight else None
        teacher_classes, teacher_patches = self.teacher(views.wide)
        classes, patches = self.student(views.wide, masks)
        if not (classes.isfinite().all() and teacher_classes.isfinite().all()):
            raise DataError(
                "training diverged; start again with a lower --learning-rate and a new --out"
            )
        every_view = [classes, self.student(views.local)[0]] if len(views.local) else [classes]

        taught = self.teacher.image_head(teacher_classes)
        image = losses.image_loss(
            torch.cat([self.student.image_head(v) for v in every_view]).unflatten(0, (-1, tracks)),
            losses.teacher_targets(taught, temperature, centring).unflatten(0, (2, tracks)),
        )
        patch = torch.zeros_like(image)
        if masks is not None:
            hidden = self.teacher.patch_head(teacher_patches[masks])
            targets = losses.teacher_targets(hidden, temperature, centring)
            patch = losses.patch_loss(self.student.patch_head(patches[masks]), targets, masks)
        # For each view by itself, or a track's two views would be pushed apart.
        koleo = torch.stack([losses.koleo_loss(view) for view in classes.chunk(2)]).mean()
        return image, patch, koleo, losses.prototypes_in_use(taught[:tracks])

    def state(self) -> dict[str, Any]:
        """Return the history, trainable weights and optimiser state, for a checkpoint."""
        return {
            "history": [astuple(step) for step in self.history],
            "student": [weight.detach() for weight in self.student.learning_parameters()],
            "teacher": [weight.detach() for weight in self.teacher.learning_parameters()],
            "optimiser": self.optimiser.state_dict(),
        }

    @torch.no_grad()
    def restore(self, state: dict[str, Any]) -> None:
        """Load a checkpoint that `state` returned."""
        self.history = [StepResult(*step) for step in state["history"]]
        for name, network in (("student", self.student), ("teacher", self.teacher)):
            for weight, saved in zip(network.learning_parameters(), state[name], strict=True):
                weight.copy_(saved)
        self.optimiser.load_state_dict(state["optimiser"])

    def _draw(self) -> Views:
        batch_size, local_crops = self._settings.batch_size, self._settings.local_crops
        return draw_views(self._tracks, batch_size, local_crops, self._patch).to(self._device)

    @contextmanager
    def _seeded(self, step: int) -> Iterator[None]:
        with torch.random.fork_rng(devices=[]):
            seed = np.random.SeedSequence([self._seed, step]).generate_state(1)
            torch.default_generator.manual_seed(int(seed[0]))
            yield

    def _set_rates(self, done: float) -> None:
        """Set the learning rates for the point at which the share `done` of steps is over.

        The backbone is frozen at first, as an untrained head's gradients would damage it.
        """
        since_unfreeze = done - self._settings.head_share
        self.student.top.requires_grad_(since_unfreeze >= 0)
        heads, top = self.optimiser.param_groups
        heads["lr"] = _cosine(_HEAD_RATE, _HEAD_RATE / 10, done)
        rate = self._settings.learning_rate
        top["lr"] = _cosine(rate, rate / 10, done) * float(
            np.clip(since_unfreeze / _WARM_UP, 0.05, 1)
        )

    @torch.no_grad()
    def _move_teacher(self, momentum: float) -> None:
        pairs = self.teacher.learning_parameters(), self.student.learning_parameters()
        for taught, learned in zip(*pairs, strict=True):
            taught.lerp_(learned, 1 - momentum)


def _cosine(first: float, last: float, done: float) -> float:
    return last + (first - last) * (1 + math.cos(math.pi * done)) / 2


def _teacher_temperature(done: float) -> float:
    return float(np.interp(done, (0, _TEMPERATURE_RAMP), _TEACHER_TEMPERATURE))
