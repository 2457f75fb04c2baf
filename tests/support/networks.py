"""Running the GPU's code on CPU tensors."""

from pml_face.networks.runtime import Blueprint
from pml_face.networks.torch_network import TorchNetwork


def in_torch(module):
    """Return a module as a GPU would run it, on pixels that are not scaled."""
    return TorchNetwork(Blueprint("test", lambda: module, 2, mean=0, std=1), "cpu")
