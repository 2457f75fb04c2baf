import copy
from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from transformers import AutoModel

from pml_face.adapt import adapt, run
from pml_face.adapt.trainer import StepResult, Trainer
from pml_face.adapt.views import draw_views
from pml_face.errors import DataError
from pml_face.faces.embedders import dinov2
from pml_face.networks import hub
from pml_face.networks.device import Device
from pml_face.networks.runtime import as_batch
from pml_face.settings import Adaptation, Extraction

PLAN = {"steps": 4, "batch_size": 4, "blocks": 1, "head_share": 0.25, "prototypes": 16}
TRACKS = list(np.random.default_rng(0).integers(0, 256, (6, 3, 112, 112, 3), np.uint8))


@pytest.fixture
def trainer(tiny_vit):
    return Trainer(AutoModel.from_pretrained(tiny_vit), TRACKS, Adaptation(**PLAN), 0, "cpu")


def changed(network, before):
    return {n for n, w in network.named_parameters() if not torch.equal(w, before.get_parameter(n))}


def test_heads_learn_first_and_then_the_last_blocks(trainer):
    start = copy.deepcopy(trainer.student)
    trainer.step()
    assert {name.split(".")[0] for name in changed(trainer.student, start)} == {
        "image_head",
        "patch_head",
    }
    trainer.step()
    moved = " ".join(changed(trainer.student, start))
    assert ["layer.1" in moved, "layer.0" in moved, "embeddings" in moved] == [True, False, False]


def test_the_teacher_gets_no_gradient_and_is_the_students_moving_average(trainer):
    before = trainer.teacher.image_head.prototypes.clone()
    trainer.step()
    assert all(weight.grad is None for weight in trainer.teacher.parameters())
    wanted = 0.992 * before + 0.008 * trainer.student.image_head.prototypes
    torch.testing.assert_close(trainer.teacher.image_head.prototypes, wanted, rtol=0, atol=2e-7)
    assert not torch.equal(trainer.teacher.image_head.prototypes, before)


def test_each_loss_trains_its_own_head(trainer):
    image, patch, *_ = trainer.losses(draw_views(TRACKS, 4, 2, 14), 0.05)
    for loss, other in ((image, trainer.student.patch_head), (patch, trainer.student.image_head)):
        gradients = torch.autograd.grad(
            loss, list(other.parameters()), allow_unused=True, retain_graph=True
        )
        assert gradients == (None,) * 7


def test_images_without_a_mask_leave_the_patch_loss_alone(trainer):
    views = draw_views(TRACKS, 4, 0, 14)
    blanked = replace(views, wide=views.wide * views.masks.any(dim=1)[:, None, None, None])
    torch.testing.assert_close(trainer.losses(views, 0.05)[1], trainer.losses(blanked, 0.05)[1])


def test_the_two_global_views_come_from_different_frames():
    black_and_white = np.stack([np.zeros((112, 112, 3), "u1"), np.full((112, 112, 3), 255, "u1")])
    is_black = (
        draw_views([black_and_white] * 8, 8, 0, 14).wide.mean(dim=(1, 2, 3)).view(2, 8) < -1.5
    )
    assert (is_black[0] != is_black[1]).all()


def test_collapse_is_warned_of(caplog):
    run.report([StepResult(1, 1, 1, 1, prototype_use=0.9)])
    assert "collapsing" not in caplog.text
    run.report([StepResult(1, 1, 1, 1, prototype_use=0.1)])
    assert "collapsing" in caplog.text


def test_a_resumed_run_equals_an_unbroken_one(tiny_vit, demo, tmp_path, monkeypatch):
    def train(name, **changes):
        return adapt([demo.people / "s06"], tmp_path / name, weights=tiny_vit, **PLAN | changes)

    whole, step, taken = train("whole"), Trainer.step, []

    def interrupted_once(trainer):
        taken.append(len(trainer.history))
        if len(taken) == 3:
            raise KeyboardInterrupt
        return step(trainer)

    monkeypatch.setattr(Trainer, "step", interrupted_once)
    monkeypatch.setattr(run, "time", SimpleNamespace(monotonic=count(step=3600).__next__))
    with pytest.raises(KeyboardInterrupt):
        train("broken")
    with pytest.raises(DataError, match="other steps"):
        train("broken", steps=9)
    assert train("broken").history == whole.history
    assert taken == [0, 1, 2, 2, 3]
    assert (
        len({(tmp_path / n / "model.safetensors").read_bytes() for n in ("whole", "broken")}) == 1
    )


def test_the_result_loads_here_and_in_plain_transformers(cli, tiny_vit, demo, tmp_path):
    arguments = ["adapt", demo.scene, "--out", tmp_path, "--weights", tiny_vit, "--steps", 3]
    assert "prototype use" in cli(*arguments).err
    assert cli(*arguments).fails(1, "not empty")
    crops, batch = list(TRACKS[0]), as_batch(list(TRACKS[0]), dinov2.MEAN, dinov2.STD)
    plain = AutoModel.from_pretrained(tmp_path)(torch.from_numpy(batch)).pooler_output.detach()
    ours = dinov2.Dinov2(Extraction(), Device(), str(tmp_path)).embed(crops)
    np.testing.assert_allclose(ours, plain, atol=1e-4)


def test_without_the_extra_the_message_says_how_to_get_it(cli, demo, tmp_path, monkeypatch):
    monkeypatch.setattr(hub, "find_spec", lambda name: None)
    assert cli("train", demo.people, "--embedder", "dinov2", "--out", tmp_path / "m").fails(
        1, ".[dino]"
    )
