"""Looking into model files."""

from dataclasses import replace

from pml_face import Recognizer


def unmarked(path):
    """The bytes of an edited model, but for the mark that keeps `train` from replacing it."""
    model = Recognizer.load(path).model
    assert model.is_edited
    Recognizer(replace(model, is_edited=False)).save(copy := path.with_name("unmarked"))
    return copy.read_bytes()
