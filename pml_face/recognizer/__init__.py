"""The gallery, the rejection threshold and the model file."""

from pml_face.recognizer.answers import Candidate, Identification, ModelInfo, Suspect, Verification
from pml_face.recognizer.recognizer import Recognizer

__all__ = ["Candidate", "Identification", "ModelInfo", "Recognizer", "Suspect", "Verification"]
