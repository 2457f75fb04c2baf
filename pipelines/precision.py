"""Compare the names that `sface` gives in int8, as a CPU runs it, with those of float32.

PML_FACE_MODELS must name the networks' folder.
"""

import argparse
import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
from probability import Row, in_a_show
from shows import seasons, shows
from tables import publish

from pml_face import Archive
from pml_face.faces.embedders.sface import SFace
from pml_face.networks import published
from pml_face.networks.onnx_rewrite import for_cpu
from pml_face.networks.runtime import Blueprint

# Worker processes and cached features would both escape the patch.
_HERE: dict[str, Any] = {"jobs": 1, "cache": False, "device": "cpu"}
_FIGURES = ("Named rightly (%)", "Worst person (%)", "Named wrongly (%)", "Clustering recall (%)")
_IN_INT8 = SFace.blueprint


def in_float32(network: SFace) -> Blueprint:
    blueprint = _IN_INT8(network)
    trial = np.zeros((2, 3, blueprint.side, blueprint.side), np.float32)
    prepare = partial(for_cpu, published.SFACE.locate(network.weights), trial)
    return replace(blueprint, name=blueprint.name.replace("int8", "cpu-float32"), for_cpu=prepare)


def naming(data: Path) -> Iterator[Row]:
    precisions = {"int8": _IN_INT8, "float32": in_float32}.items()
    for show, (name, blueprint) in product([*shows(data), seasons(data)], precisions):
        with TemporaryDirectory() as folder, patch.object(SFace, "blueprint", blueprint):
            found = in_a_show(show, Archive.create(Path(folder, "a.pmla"), **_HERE), Counter())
        yield {"Footage": show.title, "Precision": name} | {each: found[each] for each in _FIGURES}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/datasets.md describes")
    parser.add_argument("--write", action="store_true", help="update the docs")
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    publish("precision", list(naming(given.data.resolve())), given.write)


if __name__ == "__main__":
    main()
