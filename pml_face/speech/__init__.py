"""Transcription from subtitles or Whisper, with each line's speaker found from lip movement."""

from importlib.util import find_spec

from pml_face.errors import ResourceError

if not all(map(find_spec, ("chardet", "faster_whisper", "language_data", "transformers"))):
    raise ResourceError("--speech needs the extra: in a clone, run pip install '.[speech]'")
