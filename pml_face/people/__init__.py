"""Training a model, asking it, and its file."""

from pml_face.identity import Verification
from pml_face.people.recognizer import Recognizer
from pml_face.people.results import Candidate, Identification, ModelInfo, Suspect

__all__ = ["Candidate", "Identification", "ModelInfo", "Recognizer", "Suspect", "Verification"]
