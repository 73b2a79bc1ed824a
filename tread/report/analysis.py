"""The sections that only the main job's report has."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tread.report.accuracy_text import score_figures
from tread.report.page import Block, Facts, Gallery, Headlines, Image, Note, Section, Table
from tread.report.slr_text import cost_range, not_validated, times
from tread.stats.slr.background import describe_matcher


class Overlay(NamedTuple):
    title: str
    files: tuple[str, str]
    score: float
    gap_days: float
    pixels: np.ndarray


def summary_section(result: Mapping[str, Any]) -> Section:
    """Takes the result of `analyze`."""
    model, validation = result["model"], result["validation"]
    figures: list[tuple[str, Any, str]] = []
    blocks: list[Block] = []
    if result["accuracy"]:
        figures += score_figures(result["accuracy"])[:2]
        blocks.append(f"The non-mates are {result['accuracy']['population']}.")
    if validation:
        figures.append(("Cllr", validation["cllr"], cost_range(validation, "cllr")))
        blocks += [Note(note, warning=True) for note in not_validated(validation)]
    if model.usable:
        cap = max(stratum.ratio.cap for stratum in model.strata.values())
        figures.append(("Largest SLR", times(cap), "all that this many sources can support"))
        if not validation:
            blocks.append(Note("The SLR has too few units behind it to be validated.", True))
    else:
        blocks.append(Note(f"There is no SLR. {model.reason}", warning=True))
    return Section("In brief", [*([Headlines(figures)] if figures else []), *blocks])


def run_section(attrs: Mapping[str, Any], items: pd.DataFrame) -> Section:
    """`attrs` are the score table's, and `items` is the manifest."""
    problems, design = attrs.get("problems") or {}, attrs.get("design") or {}
    facts: dict[str, Any] = {"Matcher": describe_matcher(attrs["matcher"]), "Items": len(items)}
    for label, name in (("source", "Sources"), ("group", "Groups"), ("class", "Classes")):
        if label in items:
            facts[name] = items[label].nunique()
    if "date" in items and len(dates := items["date"].dropna()):
        facts["Dates"] = f"{dates.min()} to {dates.max()}"
    facts["Pairs scored"] = design.get("name", "all")
    facts["Items that could not be used"] = len(problems)
    blocks: list[Block] = [Facts(facts)]
    if problems:
        listed = pd.DataFrame(problems.items(), columns=["file", "why"])
        blocks.append(Table(listed, "Their pairs have no score", max_rows=50))
    if copies := attrs.get("duplicates"):
        listed = pd.DataFrame({"files": [", ".join(files) for files in copies]})
        blocks.append(Table(listed, "Copies of one item, which never count as a pair", max_rows=50))
    return Section("What was run", blocks)


def overlay_section(overlays: Sequence[Overlay], legend: str, *, private: bool) -> Section:
    images = []
    for title, files, score, gap_days, pixels in overlays:
        gap = "" if math.isnan(gap_days) else f", {gap_days:g} days apart"
        names = " and ".join("/".join(file.split("/")[-2:]) for file in files)
        caption = f"{title}: score {score:.3g}{gap}. {names}"
        images.append(Image(pixels, f"An overlay of {names}", caption))
    blocks: list[Block] = []
    if private:
        blocks.append(Note("Only items that may be shared are shown, so harder pairs may exist."))
    if images:
        blocks += [f"A wrong label or a bad alignment shows here first. {legend}", Gallery(images)]
    return Section("The hardest pairs", blocks)
