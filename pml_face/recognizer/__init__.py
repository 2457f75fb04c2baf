"""Training a model, asking it, and its file."""

from pml_face.identity import Verification
from pml_face.recognizer.answers import Candidate, Identification, ModelInfo, Suspect
from pml_face.recognizer.recognizer import Recognizer

__all__ = ["Candidate", "Identification", "ModelInfo", "Recognizer", "Suspect", "Verification"]
