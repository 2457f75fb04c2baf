"""How figures read, in the terminal and in reports alike."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pml_face.names import counted

if TYPE_CHECKING:
    from pml_face.evaluation import Difference, Evaluation, MethodResult, PairEvaluation, PairResult

UNKNOWN = "unknown"
TOO_FEW = "too few"
_FALSE_RATE = "0.01"


def percent(fraction: float | None) -> str:
    return TOO_FEW if fraction is None else f"{100 * fraction:.1f}"


def clock(seconds: float) -> str:
    """`m:ss.s`, with hours if there are any."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return (f"{hours}:{minutes:02}" if hours else f"{minutes}") + f":{tenths / 10:04.1f}"


def protocol_sentence(protocol: Mapping[str, Any]) -> str:
    features = f"{protocol['embedder'] or 'ready'} features"
    people = counted(protocol["people"], "person", "people")
    data = f"{counted(protocol['clips'], 'clip')} of {people}"
    if protocol["kind"] == "pairs":
        folds = counted(protocol["folds"], "fold")
        return f"{data}, {features}; {protocol['pairs']} pairs in {folds}."
    splits = counted(protocol["splits"], protocol["kind"].removesuffix("s"))
    probes = counted(protocol["probes"], "probe")
    if protocol["stranger_probes"]:
        probes += f", and {protocol['stranger_probes']} of strangers"
    setting = "the model's" if protocol["kind"] == "model" else f"{splits}, with"
    return f"{data}, {features}; {setting} {protocol['gallery_size']} gallery clips and {probes}."


def summary_rows(evaluation: "Evaluation | PairEvaluation") -> list[dict[str, str]]:
    """The headline figures in percent, one row for each method."""
    cells: Any = _pair_cells if evaluation.protocol["kind"] == "pairs" else _identification_cells
    return [{"Method": name} | cells(result) for name, result in evaluation.methods.items()]


def difference_row(difference: "Difference") -> dict[str, str]:
    interval = difference.interval
    return {
        "Method": difference.method,
        "Embedder": difference.first,
        "Against": difference.second,
        "Lead": f"{100 * difference.rank1:+.1f}",
        "Paired 95% interval": " to ".join(map(percent, interval)) if interval else TOO_FEW,
    }


def legend(evaluation: "Evaluation | PairEvaluation") -> str:
    parts = ["Percent. TAR and DIR are at 1% false accepts."]
    if evaluation.protocol["kind"] == "pairs":
        parts = ["Percent. ± is the spread across folds. TAR is at 1% false accepts."]
    else:
        parts.append("± is the spread across splits; the interval is bootstrapped over people.")
        if not evaluation.protocol["stranger_probes"]:
            parts.append("With no strangers among the probes, enrolled people stand in for DIR.")
    if any(TOO_FEW in row.values() for row in summary_rows(evaluation)):
        parts.append(f"'{TOO_FEW}': the data is too small to measure this rate.")
    return " ".join(parts)


def _identification_cells(result: "MethodResult") -> dict[str, str]:
    spread = f" ±{percent(result.rank1_std)}" if result.rank1_by_split[1:] else ""
    interval = result.rank1_interval
    cells = {
        "Rank-1": percent(result.rank1) + spread,
        "95% interval": "–".join(map(percent, interval)) if interval else TOO_FEW,
        "Rank-5": percent(result.rank5),
        "EER": percent(result.eer),
        "TAR": percent(result.tar_at_far[_FALSE_RATE]),
        "DIR": percent(result.dir_at_far[_FALSE_RATE]),
    }
    if result.at_threshold:
        cells["Known named"] = percent(result.at_threshold.known_named)
        cells["Strangers named"] = percent(result.at_threshold.strangers_named)
    return cells


def _pair_cells(result: "PairResult") -> dict[str, str]:
    spread = "" if result.accuracy_std is None else f" ±{percent(result.accuracy_std)}"
    return {
        "Accuracy": percent(result.accuracy) + spread,
        "EER": percent(result.eer),
        "TAR": percent(result.tar_at_far[_FALSE_RATE]),
    }
