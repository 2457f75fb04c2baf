"""Who says what: words from subtitles or Whisper, and their speakers from the faces' lips."""

from importlib.util import find_spec

from pml_face.errors import ResourceError

if not all(map(find_spec, ("chardet", "faster_whisper", "language_data", "transformers"))):
    raise ResourceError("--speech needs the extra: in a clone, run pip install '.[speech]'")
