"""Likelihood ratios in words, for the terminal and for pages. Loads no plotting library."""

import math
from collections.abc import Mapping
from decimal import ROUND_DOWN, Context
from typing import Any

import pandas as pd

from tread.report.words import figure, percent, percent_range, table_text
from tread.stats.pairs import describe_population
from tread.stats.slr.background import Background, describe_gaps, describe_matcher
from tread.stats.slr.model import SlrModel

MEANING = (
    "A score-based likelihood ratio (SLR) says how much more often a score like this one arises "
    "when two items have the same source than when they have different sources. An SLR of 20 "
    "means 20 times as often, 1/20 means 20 times as rarely, and 1 means that the score does not "
    "help.",
    "It is not the probability that the source is the same, nor the odds of that. Those depend on "
    "all the other evidence in a case.",
    "It holds only for cases like its background: the same matcher, the same kind of alternative "
    "source, and a similar capture, quality and time gap. Easy non-mates, or mates from one day, "
    "overstate the evidence.",
    "It weighs the score, not all that an examiner sees, and it ignores how rare the pattern is.",
    "Its interval shows how much it could change with other volunteers. The interval is "
    "approximate, and does not cover a background that is wrong for the case.",
    "It is capped at the number of sources, because data from 40 sources cannot show that "
    "something happens less than once in 40.",
)
MISLEADING = {
    "mates_below_1": "mates with an SLR below 1",
    "mates_below_tenth": "mates with an SLR below 1/10",
    "non_mates_above_1": "non-mates with an SLR above 1",
    "non_mates_above_10": "non-mates with an SLR above 10",
}


def times(log10_lr: float) -> str:
    """A ratio as 24 or 1/24, cut to two digits towards 1, so that rounding never adds strength."""
    size = Context(prec=2, rounding=ROUND_DOWN).create_decimal(f"{10 ** abs(log10_lr):.9g}")
    return f"{'1/' if log10_lr < 0 and size > 1 else ''}{float(size):,.10g}"


def interval(low: float, high: float) -> str:
    return "wholly beyond the cap" if low == high != 0 else f"{times(low)} to {times(high)}"


def ratio_sentence(result: Mapping[str, Any]) -> str:
    """What one pair's ratio says, or why there is none."""
    if math.isnan(value := result["log10_lr"]):
        return f"There is no likelihood ratio: {result['reason']}."
    anyone = result["population"] == describe_population([])
    same = "have the same source"
    other = f"come from {'different sources' if anyone else result['population']}"
    first, second = (same, other) if value >= 0 else (other, same)
    factor = times(abs(value))
    likely = "as likely" if factor == "1" else f"{factor} times as likely"
    unsure = " The interval includes 1, so the score may favour neither."
    return (
        f"The SLR is {times(value)} (95% interval {interval(result['low'], result['high'])}): a "
        f"score like this is about {likely} if the items {first} as if they {second}."
        f"{unsure if result['low'] <= 0 <= result['high'] else ''}"
    )


def sample_size(size: Mapping[str, int]) -> str:
    return f"{size['pairs']:,} pairs of {size['sources']:,} sources, in {size['units']:,} units"


def background_facts(background: Background) -> dict[str, str]:
    gaps, overlap = background.gap_days, background.least_overlap_cm2
    facts = {
        "Matcher": describe_matcher(background.matcher) if background.matcher else "not recorded",
        "Anchored on": background.anchor,
        "Mates": sample_size(background.mates),
        "Non-mates": f"{background.population}: {sample_size(background.non_mates)}",
        "Mates' time gaps": describe_gaps(gaps) if gaps else "not recorded",
        "Mates' capture": "; ".join(background.capture_methods) or "not recorded",
        "Mates' least overlap": overlap and f"{overlap:.0f} cm²",
    }
    return {name: text for name, text in facts.items() if text}


def level_facts(model: SlrModel, name: str) -> dict[str, str]:
    """Which pairs one of the model's curves is for."""
    if model.gap_bands:
        return {"Time gap": name if name in model.gap_bands else "unknown (all gaps pooled)"}
    return {model.given: name} if model.given else {}


def model_text(model: SlrModel) -> str:
    if not model.usable:
        return f"No SLR. {model.reason}"
    lines = [f"SLR model: {model.method}, on {', '.join(model.features)}"]
    for name, stratum in model.curves.items():
        cap = {"Cap": f"{times(-stratum.ratio.cap)} to {times(stratum.ratio.cap)}"}
        facts = background_facts(stratum.background) | cap
        lines += [f"{label}: {level}" for label, level in level_facts(model, name).items()]
        lines += [f"  {fact}: {text}" for fact, text in facts.items()]
    return "\n".join([*lines, *(f"Note: {note}" for note in model.notes)])


def cost_range(result: Mapping[str, Any], name: str) -> str:
    return f"95% interval {figure(result[f'{name}_low'])} to {figure(result[f'{name}_high'])}"


def cost_line(result: Mapping[str, Any], name: str) -> str:
    return f"{name.capitalize()}, held out: {figure(result[name])} ({cost_range(result, name)})"


def not_validated(result: Mapping[str, Any]) -> list[str]:
    """A Cllr that leaves out a level may leave out the hardest, so it never goes without this."""
    return [
        f"This Cllr leaves out the mates of “{level}”, which could not be validated."
        for level in result["not_validated"]
    ]


def misleading_table(result: Mapping[str, Any]) -> pd.DataFrame:
    rates = result["misleading"].items()
    rows = [(MISLEADING[name], percent(rate["value"]), percent_range(rate)) for name, rate in rates]
    return pd.DataFrame(rows, columns=["misleading evidence", "share", "95% interval"])


def validation_text(result: Mapping[str, Any]) -> str:
    lines = [
        f"{result['method']} on {', '.join(result['features'])}, {result['folds']} folds of units",
        f"Mates: {sample_size(result['mates'])}",
        f"Non-mates ({result['population']}): {sample_size(result['non_mates'])}",
        cost_line(result, "cllr"),
        cost_line(result, "cllr_min"),
        table_text(misleading_table(result)),
    ]
    return "\n".join([*lines, *(f"Note: {note}" for note in result["notes"])])


STUDY_TITLES = {
    "methods": "The methods, on held-out units of the table",
    "simulated": "The methods, on simulated scores whose true ratio is known",
    "left_right": "Dependence between left and right (simulated, kernel method)",
    "volunteers": "How many volunteers?",
}


def study_tables(result: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
    """The tables of `slr_study`, for reading."""
    tables = {}
    for name in filter(result.__contains__, STUDY_TITLES):
        frame = result[name].filter(regex="^(?!coverage_at)")
        shares = frame.columns.intersection(["mates_missed", "false_matches", "coverage"])
        frame = frame.assign(**{share: frame[share].map(percent) for share in shares})
        tables[name] = frame.rename(columns=lambda column: column.replace("_", " "))
    return tables


def study_text(result: Mapping[str, Any]) -> str:
    parts = [f"{STUDY_TITLES[name]}\n{table_text(t)}" for name, t in study_tables(result).items()]
    return "\n\n".join([*parts, *(f"Note: {note}" for note in result["notes"])])
