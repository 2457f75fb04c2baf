"""The formatting of numbers, times and evaluation tables, for the terminal and for reports."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pml_face.names import counted, printable

if TYPE_CHECKING:
    from pml_face.evaluation import (
        Difference,
        Evaluation,
        Lead,
        MethodResult,
        PairEvaluation,
        PairResult,
    )
    from pml_face.evaluation.rates import Subgroups

UNKNOWN = "unknown"
TOO_FEW = "too few"
_FALSE_RATE = "0.01"
_BREAKS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]+")


def percent(fraction: float | None) -> str:
    """Return a fraction in percent with one decimal, or "too few" for None."""
    return TOO_FEW if fraction is None else f"{100 * fraction:.1f}"


def clock(seconds: float) -> str:
    """Return seconds as `m:ss.s`, with hours if there are any."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return (f"{hours}:{minutes:02}" if hours else f"{minutes}") + f":{tenths / 10:04.1f}"


def one_line(text: str) -> str:
    """Return text with a space in place of line breaks, and of all that XML cannot hold."""
    return _BREAKS.sub(" ", printable(text))


def protocol_sentence(protocol: Mapping[str, Any]) -> str:
    """Return one sentence that describes an evaluation's data, features and splits."""
    features = f"{protocol['embedder'] or 'ready'} features"
    people = counted(protocol["people"], "person", "people")
    data = f"{counted(protocol['clips'], 'clip')} of {people}"
    if protocol["kind"] == "pairs":
        folds = counted(protocol["folds"], "fold")
        kind = ", by the restricted protocol" if protocol["restricted"] else ""
        return f"{data}, {features}; {protocol['pairs']} pairs in {folds}{kind}."
    splits = counted(protocol["splits"], protocol["kind"].removesuffix("s"))
    probes = counted(protocol["probes"], "probe")
    if protocol["stranger_probes"]:
        probes += f", and {protocol['stranger_probes']} of strangers"
    setting = "the model's" if protocol["kind"] == "model" else f"{splits}, with"
    return f"{data}, {features}; {setting} {protocol['gallery_size']} gallery clips and {probes}."


def summary_rows(evaluation: "Evaluation | PairEvaluation") -> list[dict[str, str]]:
    """Return the table of an evaluation's main figures in percent, with a row for each method."""
    cells: Any = _pair_cells if evaluation.protocol["kind"] == "pairs" else _identification_cells
    return [{"Method": name} | cells(result) for name, result in evaluation.methods.items()]


def lead_row(lead: "Lead", kind: str = "Method") -> dict[str, str]:
    """Return the table row of a rank-1 difference and its interval, in percentage points."""
    ends = (f"{100 * end:+z.1f}" for end in lead.interval or ())
    return {
        kind: lead.first,
        "Against": lead.second,
        "Lead": f"{100 * lead.rank1:+z.1f}",
        "Paired 95% interval": " to ".join(ends) or TOO_FEW,
    }


def difference_row(difference: "Difference") -> dict[str, str]:
    """Return the table row of a rank-1 difference between two embedders."""
    return {"Method": difference.method} | lead_row(difference, "Embedder")


def rate_rows(subgroups: "Subgroups", heading: str) -> list[dict[str, str]]:
    """Return a table row for each subgroup, with each rate and its interval in percent."""
    titles = {
        rate: rate.replace("_", " ").capitalize() for own in subgroups.values() for rate in own
    }
    return [
        {heading: subgroup, "People": str(max(rate.people for rate in own.values()))}
        | dict.fromkeys(titles.values(), "")
        | {
            titles[name]: f"{percent(rate.value)} ({'–'.join(map(percent, rate.interval))})"
            for name, rate in own.items()
        }
        for subgroup, own in subgroups.items()
    ]


def subgroup_rows(evaluation: "Evaluation | PairEvaluation") -> list[dict[str, str]]:
    """Return the table of error rates, with a row for each method and subgroup."""
    return [
        {"Method": name} | row
        for name, result in evaluation.methods.items()
        for row in rate_rows(result.subgroups, "Subgroup")
    ]


def legend(evaluation: "Evaluation | PairEvaluation", has_leads: bool = False) -> str:
    """Return the text that explains the columns of an evaluation's tables."""
    parts = ["Percent. TAR and DIR are at 1% false accepts."]
    if evaluation.protocol["kind"] == "pairs":
        parts = ["Percent. ± is the spread across folds. TAR is at 1% false accepts."]
    else:
        parts.append("± is the spread across splits; the interval is bootstrapped over people.")
        if not evaluation.protocol["stranger_probes"]:
            parts.append("With no strangers among the probes, enrolled people stand in for DIR.")
        if has_leads or len(evaluation.methods) > 1:
            parts.append("A lead is in points of rank-1.")
    if subgroup_rows(evaluation):
        parts.append(
            "Subgroups share one threshold, at which 1% of all impostors are accepted; "
            "brackets hold 95% intervals."
        )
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
        "AUC": percent(result.auc),
        "TAR": percent(result.tar_at_far[_FALSE_RATE]),
    }


def with_confidence(text: str, chance: float | None) -> str:
    """Append the probability of a guess, rounded down. A confirmed name needs none."""
    return text if chance is None or chance == 1 else f"{text} ({int(100 * chance) / 100:.2f})"
