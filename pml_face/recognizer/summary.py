"""A model in brief."""

from collections import Counter

from pml_face.recognizer.answers import ModelInfo
from pml_face.recognizer.model import Model
from pml_face.recognizer.model_file import FORMAT_VERSION


def summarise(model: Model) -> ModelInfo:
    source, thresholds, members = model.source, model.fit.thresholds, model.gallery.members
    return ModelInfo(
        format_version=model.loaded_format or FORMAT_VERSION,
        method=model.training.method,
        chosen=dict(model.fit.chosen),
        embedder=source.settings.embedder if source else None,
        extraction=source.settings.model_dump() if source else None,
        weights=dict(source.fingerprints) if source else {},
        feature_dim=model.gallery.dim,
        people=dict(sorted(Counter(member.person for member in members).items())),
        clips=len(members),
        enrolled_since_fit=sum(not member.is_fitted for member in members),
        seed=model.training.seed,
        threshold=thresholds.typical(len(model.gallery.names), model.training.false_alarm),
        false_alarm=model.training.false_alarm,
        false_alarm_measured=thresholds.is_measured,
        threshold_basis=thresholds.basis,
        cropped=bool(source and source.cropped),
        views=sum(len(m.clip.views) for m in members if m.clip.views is not None),
    )
