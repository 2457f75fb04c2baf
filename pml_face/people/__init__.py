"""The people whom a model or an archive knows, and the model with its training and its file."""

from pml_face.identity import Verification
from pml_face.people.people import People, PeopleStore
from pml_face.people.recognizer import Recognizer
from pml_face.people.results import Candidate, Change, Identification, ModelInfo, Suspect

__all__ = [
    "Candidate",
    "Change",
    "Identification",
    "ModelInfo",
    "People",
    "PeopleStore",
    "Recognizer",
    "Suspect",
    "Verification",
]
