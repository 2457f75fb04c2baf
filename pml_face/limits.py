"""Sizes above any real use. Input beyond them is refused before memory is spent on it."""

MAX_PIXELS = 128_000_000
MAX_NAME_LENGTH = 200
MAX_FACES_PER_FRAME = 256
MAX_FEATURE_DIMENSION = 32_768
MAX_FEATURE_VALUES = 256_000_000
