"""The sections of a report that show a likelihood ratio."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tread.report import slr_text as text
from tread.report.page import Block, Bullets, Facts, Headlines, Note, Plot, Section, Table
from tread.report.slr_plots import along, model_figure, validation_figure
from tread.stats.slr.model import SlrModel
from tread.stats.slr.validation import Validation

MEANING = Section("What an SLR does and does not mean", [Bullets(text.MEANING)])
MAX_STRATA = 12


def model_section(model: SlrModel) -> Section:
    title = "The likelihood ratio"
    if not model.usable:
        return Section(title, [Note(f"There is no SLR. {model.reason}", warning=True)])
    blocks: list[Block] = [Note(note, warning=True) for note in model.notes]
    for name, stratum in list(model.curves.items())[:MAX_STRATA]:
        facts = text.level_facts(model, name)
        facts["Method"] = f"{model.method}, on {', '.join(stratum.ratio.features)}"
        blocks.append(Facts(facts | text.background_facts(stratum.background)))
        alt = "The scores of mates and non-mates, and the likelihood ratio for each score"
        caption = (
            "Each pair of sources counts once. A unit is a group, such as one wearer's two shoes, "
            "or else a source; the interval comes from leaving out one unit at a time."
        )
        blocks.append(Plot(model_figure(model, name), alt, _level(model, name) + caption))
        if len(stratum.ratio.features) == 1:
            blocks.append(Table(_readings(model, name), "Reading the curve"))
    if len(model.strata) > MAX_STRATA:
        blocks.append(f"The model has {len(model.strata) - MAX_STRATA} more levels.")
    return Section(title, blocks)


def _level(model: SlrModel, curve: str) -> str:
    """The start of a caption: which pairs the curve is for, if the model has several."""
    words = "".join(f"{key}: {level}. " for key, level in text.level_facts(model, curve).items())
    spanning = model.gap_bands and curve in model.strata
    return f"{words}The interval spans those of all bands of gaps. " if spanning else words


def _readings(model: SlrModel, curve: str, rows: int = 7) -> pd.DataFrame:
    """The two ends, and even steps across the stretch where the ratio or its interval moves."""
    (transform,) = model.curves[curve].ratio.transforms
    grid = np.linspace(transform.lowest, transform.highest, 400)
    moves = np.flatnonzero(np.diff(along(model, curve, grid)[:3]).any(axis=0))
    span = grid[[moves[0], moves[-1] + 1] if len(moves) else [0, -1]]
    steps = [grid[0], *np.linspace(span[0], span[1], rows), grid[-1]]
    scores = np.unique([float(f"{score:.3g}") for score in steps])
    found = along(model, curve, scores)
    columns = {
        transform.feature: scores,
        "SLR": list(map(text.times, found.log10_lr)),
        "95% interval": list(map(text.interval, found.low, found.high)),
        "remark": np.select(
            [found.disputed, found.capped], ["logistic is weaker", "at the cap"], ""
        ),
    }
    return pd.DataFrame(columns)


def validation_section(result: Validation | str) -> Section:
    """Takes a validation, or the reason why there is none."""
    if isinstance(result, str):
        return Section("Validation", [Note(f"The SLR is not validated. {result}", warning=True)])
    figures = result.as_dict()
    headlines = [
        ("Cllr", result.cllr.value, text.cost_range(figures, "cllr")),
        ("Cllr min", result.cllr_min.value, text.cost_range(figures, "cllr_min")),
        ("Lost to calibration", result.cllr.value - result.cllr_min.value, "Cllr − Cllr min"),
    ]
    caption = (
        "Tippett: the further apart the curves, the better. PAV: a ratio is overstated where the "
        "steps lie nearer to 1 than the diagonal; at the frame, the pairs are all of one class. "
        "Cross-entropy: the SLR helps at any prior where it lies under the dotted curve."
    )
    return Section(
        "Validation",
        [
            f"The units were dealt into {result.folds} folds, and every pair got its ratio from a "
            "model that had seen neither of its units. Cllr is the cost of those ratios: 0 is "
            "perfect, and 1 is no better than always saying 1. Cllr min is the cost after the best "
            "possible calibration; the cap alone keeps Cllr above it.",
            Headlines(headlines),
            *(Note(note, warning=True) for note in result.notes),
            Plot(validation_figure(result), "Tippett, PAV and cross-entropy plots", caption),
            Table(text.misleading_table(figures)),
        ],
    )


def case_section(model: SlrModel, values: Mapping[str, float], ratio: Mapping[str, Any]) -> Section:
    """One pair's scores among the background. `ratio` is what `ratio_for_pair` gave for them."""
    blocks: list[Block] = [Note(text.ratio_sentence(ratio), warning=bool(ratio["reason"]))]
    days = ratio["gap_days"]
    blocks.append(
        Facts({"This pair's time gap": "not given" if days is None else f"{days:g} days"})
    )
    if ratio["reason"]:
        blocks += [Facts(text.background_facts(model.background))] if model.background else []
    else:
        blocks += [
            *([Note(f"{ratio['note'].capitalize()}.")] if ratio["note"] else []),
            *(Note(caution, warning=True) for caution in ratio["cautions"]),
        ]
        for name in ratio["gap_bands"] or [ratio["stratum"]]:
            figure, caption = model_figure(model, name, dict(values)), _level(model, name)
            if len(ratio["gap_bands"]) > 1:
                caption += "The stated ratio draws on both bands, and its interval spans both."
            blocks += [
                Plot(figure, "This pair among mates and non-mates", caption.strip()),
                Facts(text.background_facts(model.curves[name].background)),
            ]
        blocks.append(Bullets(text.MEANING))
    return Section("The likelihood ratio", blocks)
