import pytest
import torch
from transformers import Dinov2Config, Dinov2Model


@pytest.fixture(scope="session")
def tiny_vit(tmp_path_factory):
    """A folder with a small DINOv2 of random weights."""
    torch.manual_seed(0)
    config = Dinov2Config(hidden_size=24, num_hidden_layers=2, num_attention_heads=2, image_size=56)
    folder = tmp_path_factory.mktemp("vit")
    Dinov2Model(config).save_pretrained(folder)
    return folder
