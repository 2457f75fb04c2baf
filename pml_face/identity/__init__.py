"""Grouping and naming of faces: `link` groups templates by person, and `name` identifies them.

Every command uses this package. It does not depend on files, SQL or networks.
"""

from pml_face.identity.calibration import Calibration, Strangers
from pml_face.identity.decide_name import Labels, Verdict, name
from pml_face.identity.footage_pairs import learn
from pml_face.identity.gallery import ClipFeatures, Gallery, Member
from pml_face.identity.groups import by_group, link
from pml_face.identity.identifier import Identifier, Rule, Verification
from pml_face.identity.policy import Policy
from pml_face.identity.template import Template
from pml_face.identity.track_table import Cue, TrackTable

__all__ = [
    "Calibration",
    "ClipFeatures",
    "Cue",
    "Gallery",
    "Identifier",
    "Labels",
    "Member",
    "Policy",
    "Rule",
    "Strangers",
    "Template",
    "TrackTable",
    "Verdict",
    "Verification",
    "by_group",
    "learn",
    "link",
    "name",
]
