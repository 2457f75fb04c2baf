import pickle

import pytest
import torch

from pml_face import Recognizer
from pml_face.errors import WeightsError
from pml_face.networks.checkpoint import load_weights, read_checkpoint

FORMATS = pytest.mark.parametrize("is_zip", [True, False], ids=["zip", "pre-zip"])


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (self.path, "w")


@FORMATS
def test_every_kind_of_tensor_comes_back(tmp_path, is_zip):
    grid = torch.arange(24.0).reshape(4, 6)
    saved = {"view": grid[1:, ::2].T, "whole": grid, "count": torch.tensor(7), "none": grid[:0]}
    saved |= {
        "mask": grid > 3,
        "half": grid.half(),
        "brain": grid.bfloat16(),
        "own": torch.nn.Parameter(grid + 1),
    }
    torch.save(saved, tmp_path / "w.pt", _use_new_zipfile_serialization=is_zip)
    torch.testing.assert_close(read_checkpoint(tmp_path / "w.pt"), saved)


@FORMATS
def test_a_checkpoint_runs_no_code(tmp_path, is_zip):
    proof, path = tmp_path / "ran", tmp_path / "w.pt"
    torch.save({"bias": Payload(str(proof))}, path, _use_new_zipfile_serialization=is_zip)
    (tmp_path / "bare.pt").write_bytes(pickle.dumps(Payload(str(proof))))
    for each in (path, tmp_path / "bare.pt"):
        with pytest.raises(WeightsError, match="not a checkpoint"):
            load_weights(torch.nn.Linear(2, 2), each, "a layer")
    assert not proof.exists()


@FORMATS
def test_a_cut_off_checkpoint_is_refused_wherever_it_ends(tmp_path, is_zip):
    path, layer = tmp_path / "w.pt", torch.nn.Linear(9, 9)
    torch.save(layer.state_dict(), path, _use_new_zipfile_serialization=is_zip)
    whole = path.read_bytes()
    for end in range(0, len(whole) - 1, 37):
        path.write_bytes(whole[:end])
        with pytest.raises(WeightsError, match="damaged"):
            load_weights(layer, path, "a layer")


def test_facenet_names_real_people_from_a_pre_zip_checkpoint(facenet_weights, data, tmp_path):
    weights = tmp_path / "old.pt"
    torch.save(torch.load(facenet_weights), weights, _use_new_zipfile_serialization=False)
    people = {each.name: sorted(each.iterdir()) for each in (data / "grid/people").iterdir()}
    recognizer = Recognizer.train(
        {n: clips[:7] for n, clips in people.items()}, embedder="facenet", weights=weights
    )
    probes = [clip for clips in people.values() for clip in clips[7:]]
    assert [a.person for a in recognizer.classify_many(probes)] == [p.parent.name for p in probes]
