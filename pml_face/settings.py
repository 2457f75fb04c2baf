"""All settings and their validation. Arguments override a TOML file, and that the defaults."""

import difflib
import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
)

from pml_face.errors import UsageError

Part = TypeVar("Part", bound=BaseModel)
#: A TOML file of settings, or what such a file would hold.
Config: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | None
#: The settings that take an object as well as a name.
STAGES = ("detector", "embedder")
_OWN = "own:"


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


Count = Annotated[int, BeforeValidator(_not_a_flag)]
Number = Annotated[float, BeforeValidator(_not_a_flag)]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def _checked(cls, values: dict[str, Any], source: str, strict: bool = False) -> Self:
        try:
            return cls.model_validate(values, strict=strict)
        except ValidationError as error:
            fault = error.errors()[0]
            key = str(fault["loc"][0])
            if fault["type"] == "extra_forbidden":
                message = not_one_of("setting", key, list(cls.model_fields))
            else:
                reason = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
                message = f"bad value {fault['input']!r} for {key}: {reason}"
            raise UsageError(source + message) from error


def _usual_detector(embedder: str) -> str:
    """Return an embedder's default detector.

    MTCNN needs no download, so it serves wherever the embedder was not made for better.
    """
    return "yunet" if {"sface", "edgeface"} & set(embedder.split("+")) else "mtcnn"


def is_own(network: str) -> bool:
    """Return whether a detector's or embedder's name stands for an object that a user passed."""
    return network.startswith(_OWN)


class Extraction(_Frozen):
    """The settings that determine a clip's embeddings, which a model records."""

    embedder: str = "sface"
    detector: str = Field(default_factory=lambda given: _usual_detector(given.get("embedder", "")))
    fps: Number = Field(default=5.0, gt=0, le=1000)
    min_face: Count | None = Field(default=None, ge=12)
    onnx_mean: Number = 127.5
    onnx_std: Number = Field(default=127.5, gt=0)
    onnx_bgr: bool = False

    @field_validator("embedder")
    @classmethod
    def _tidy_embedder(cls, names: str) -> str:
        return "+".join(dict.fromkeys(name.strip().lower() for name in names.split("+")))

    @field_validator("detector")
    @classmethod
    def _tidy_detector(cls, name: str) -> str:
        return name.strip().lower()


class Reading(_Frozen):
    """The settings of one run that a model does not record, such as device, jobs and cache."""

    cropped: bool = False
    weights: tuple[str, ...] = ()
    device: str = Field(default="auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    jobs: Count | None = Field(default=None, ge=1)
    scheduler: str | None = None
    cache: bool = True
    stream: Count | None = Field(default=None, ge=0)
    #: Where `Settings.resolve` puts an object that was given as `detector` or `embedder`.
    own_detector: Any = Field(default=None, exclude=True)
    own_embedder: Any = Field(default=None, exclude=True)

    @field_validator("weights", mode="before")
    @classmethod
    def _list_weights(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return [f"{embedder}={path}" for embedder, path in given.items()]
        entries = given if isinstance(given, list | tuple) else [given]
        return [str(entry) if isinstance(entry, Path) else entry for entry in entries]


class Parameters(_Frozen):
    """The parameters of the methods in `pml_face.learn`. None leaves a value to the method."""

    rank: Count | None = Field(default=None, ge=1, le=256)
    dim: Count | None = Field(default=None, ge=2)
    alpha: Number | None = Field(default=None, ge=0)
    rounds: Count | None = Field(default=None, ge=0, le=1000)
    cg_steps: Count | None = Field(default=None, ge=1, le=1000)
    cost: Literal["distance", "paper", "none"] | None = None
    penalty: Number | None = Field(default=None, ge=0)
    shrinkage: Number | None = Field(default=None, ge=1e-6, le=1)
    mean_weight: Number | None = Field(default=None, ge=0, le=1)
    centre_weight: Number | None = Field(default=None, ge=0, le=1)
    pooled: bool | None = None
    angles: Count | None = Field(default=None, ge=1)
    with_mean: bool | None = None
    centres: Count | None = Field(default=None, ge=1)
    entry_centres: Count | None = Field(default=None, ge=1)
    matched: Number | None = Field(default=None, ge=1e-6, le=1)
    shortlist: Count | None = Field(default=None, ge=1)

    @classmethod
    def check(cls, values: Mapping[str, Any]) -> None:
        """Raise `UsageError` if one of these parameters has a wrong type or is out of range."""
        cls._checked({key: values[key] for key in cls.model_fields if key in values}, "", True)


class Seeding(_Frozen):
    """The seed of all random choices."""

    seed: Count = Field(default=0, ge=0, lt=2**32)


class Training(Parameters, Seeding):
    """The settings for fitting a model."""

    method: str = "auto"
    views: Count = Field(default=8, ge=0, le=100)
    false_alarm: Number = Field(default=0.01, gt=0, lt=1)

    @property
    def views_used(self) -> int:
        """The number of augmented views for each photo, which is 0 for all but `auto`.

        The other methods stay as they are published.
        """
        return self.views if self.method == "auto" else 0

    def updated(self, options: dict[str, Any]) -> "Training":
        """Return a validated copy with these options changed. None means "not given"."""
        if other := [key for key in options if key not in Training.model_fields]:
            raise UsageError(not_one_of("training option", other[0], list(Training.model_fields)))
        given = {key: value for key, value in options.items() if value is not None}
        return Training._checked(self.model_dump() | given, "")


class Overrides(_Frozen):
    """The settings of a model that one run may override."""

    false_alarm: Number | None = Field(default=None, gt=0, lt=1)
    threshold: Number | None = Field(default=None, ge=0)
    min_face: Count | None = Field(default=None, ge=12)
    min_confidence: Number | None = Field(default=None, ge=0, le=1)

    @classmethod
    def of(cls, **given: Any) -> Self:
        """Return validated overrides, or raise `UsageError`."""
        if given.get("false_alarm") is not None and given.get("threshold") is not None:
            raise UsageError("give --false-alarm or --threshold, not both")
        return cls._checked(given, "")

    @classmethod
    def with_reading(cls, options: dict[str, Any]) -> tuple[Self, Reading]:
        """Split the options for opening a model or an archive into overrides and `Reading`."""
        rest = {key: value for key, value in options.items() if key not in cls.model_fields}
        objects = [key for key in STAGES if not isinstance(rest.get(key, ""), str)]
        if fixed := [key for key in rest if key not in [*Reading.model_fields, *objects]]:
            raise UsageError(not_one_of("reading option", fixed[0], list(Reading.model_fields)))
        own = cls.of(**{key: options.get(key) for key in cls.model_fields})
        return own, Settings.resolve(**rest).part(Reading)


class Protocol(_Frozen):
    """The evaluation protocol: the methods to compare, and how the data set is split."""

    methods: tuple[str, ...] = Field(default=("auto", "pml", "pm", "mean"), min_length=1)
    gallery_clips: Count = Field(default=3, ge=1)
    probe_clips: Count | None = Field(default=None, ge=1)
    splits: Count = Field(default=10, ge=1)
    strangers: Number = Field(default=0.0, ge=0, lt=1)

    @field_validator("methods", mode="before")
    @classmethod
    def _list_methods(cls, given: Any) -> Any:
        if isinstance(given, str):
            return list(dict.fromkeys(given.replace(",", " ").split()))
        return given


class Adaptation(_Frozen):
    """The settings for fine-tuning DINOv2. The defaults suit two CPU cores."""

    steps: Count = Field(default=300, ge=1)
    batch_size: Count = Field(default=16, ge=2)
    head_share: Number = Field(default=0.1, ge=0, le=1)
    blocks: Count = Field(default=4, ge=1)
    local_crops: Count = Field(default=2, ge=0)
    prototypes: Count = Field(default=256, ge=2)
    learning_rate: Number = Field(default=1e-4, gt=0)
    patch_weight: Number = Field(default=1.0, ge=0)
    centring: bool = True


class Settings(Extraction, Reading, Training, Protocol, Adaptation):
    """All settings, under the names of their flags."""

    @classmethod
    def resolve(
        cls, config: Config = None, groups: Iterable[type[BaseModel]] = (), /, **given: Any
    ) -> Self:
        """Combine a TOML file with keyword arguments, of which None means "not given".

        With `groups`, an argument of any other group is refused. A file may serve several jobs.
        """
        from_file = dict(config or {}) if isinstance(config, Mapping | None) else _read_toml(config)
        if from_file:
            cls._checked(from_file, "" if isinstance(config, Mapping) else f"{config}: ")
        overrides = {key: value for key, value in given.items() if value is not None}
        usable = {key for group in groups for key in group.model_fields} or set(cls.model_fields)
        for key in sorted(overrides.keys() & cls.model_fields.keys() - usable):
            job = next(job for group, job in _JOBS.items() if key in group.model_fields)
            hint = "; the descent's are cg_steps" if key == "steps" else ""
            raise UsageError(f"{key} is a setting for {job}, and has no effect here{hint}")
        for stage in STAGES:
            if not isinstance(own := overrides.get(stage, ""), str):
                overrides |= {stage: _OWN + type(own).__name__, f"own_{stage}": own}
        return cls._checked(from_file | overrides, "")

    def part(self, kind: type[Part]) -> Part:
        """Return the settings of one group, such as `Extraction`."""
        return kind(**{name: getattr(self, name) for name in kind.model_fields})


_JOBS: dict[type[BaseModel], str] = {
    Extraction: "finding and embedding faces",
    Reading: "reading clips",
    Training: "training",
    Protocol: "evaluate",
    Adaptation: "adapt",
}


def not_one_of(kind: str, name: str, known: list[str]) -> str:
    """Return the message for an unknown name, with the closest match or else the choices."""
    if not known:
        return f"unknown {kind} {name!r}; there is none yet"
    close = difflib.get_close_matches(name.lower(), known, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known[:30])}"
    return f"unknown {kind} {name!r}; {hint}"


def _read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        table = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: not valid TOML: {error}") from error
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
    return {key.replace("-", "_"): value for key, value in table.items()}
