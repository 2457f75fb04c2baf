"""Searching a large photo down to its smallest faces."""

from pml_face.arrays import Image
from pml_face.faces import boxes, crops
from pml_face.faces.crops import Face
from pml_face.faces.detectors.base import SMALLEST_FACE, Detector

_SMALLEST_SHARE = 1 / 125  # of the shorter side. The time of a search grows with its square
_FINEST = 16  # pixels. A finer search would have to enlarge the photo
_NEAR_THE_LIMIT = 2  # a face this small says that there may be smaller ones, as in a crowd
_CLOSE_UP, _CLOSE_UP_MARGIN = 96, 2.0  # in pixels, and in faces


def detect_in_photo(detector: Detector, image: Image) -> list[Face]:
    """Return a photo's upright detections, including small and low-scoring ones."""
    smallest = detector.min_face or max(SMALLEST_FACE, _SMALLEST_SHARE * min(image.shape[:2]))
    (faces,) = detector.detect([image], smallest)
    if smallest > SMALLEST_FACE and not detector.min_face:
        small = (f for f in faces if boxes.sizes(f.box).max() < _NEAR_THE_LIMIT * smallest)
        if any(_is_sure_up_close(detector, image, face) for face in small):
            (faces,) = detector.detect([image], max(_FINEST, smallest / 2))
    return faces


def _is_sure_up_close(detector: Detector, image: Image, face: Face) -> bool:
    close_up = crops.cut_box(image, boxes.squared(face.box, _CLOSE_UP_MARGIN), _CLOSE_UP)
    return any(each.confidence >= detector.sure for each in detector.detect([close_up])[0])
