"""The known people of a model or an archive, and the training and storage of models."""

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
