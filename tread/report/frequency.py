"""The report on how common designs or damage are."""

from pathlib import Path

import numpy as np

from tread.report import frequency_text as text
from tread.report.frequency_text import Result
from tread.report.intervals import PERCENT, draw_intervals
from tread.report.page import Block, Note, Plot, Section, Table, write_report
from tread.report.style import styled, subplots
from tread.report.words import in_percent

MAX_PLOTTED = 20


def write_frequency_report(path: str | Path, result: Result) -> None:
    if "frequencies" in result:
        title = f"Frequencies of {' and '.join(result['of'])}"
        sections = [
            Section("In the whole sample", _shares(result)),
            Section(f"By {' and '.join(result['by'])}", _strata(result)),
            Section("What was never seen", _unseen(result)),
        ]
    else:
        title = "Damage on soles"
        sections = [
            Section("How common damage is", _damage(result["damage"]) if result["damage"] else []),
            Section("Agreement", _agreement(result["agreement"])),
        ]
    write_report(path, title=title, sections=sections, provenance=result["provenance"])


@styled
def _shares(result: Result) -> list[Block]:
    top = result["frequencies"].head(MAX_PLOTTED)
    figure, axes = subplots(height_in=1 + 0.25 * len(top))
    draw_intervals(axes, list(top["value"]), top["share"], top["low"], top["high"])
    axes.set(xlabel="Share of shoes", xlim=(0, None))
    axes.xaxis.set_major_formatter(PERCENT)
    return [
        Note(text.sample_note(result), warning=not result["wearers_known"]),
        Plot(figure, "The commonest values, with 95% intervals that allow for wearers"),
        Table(text.shares_table(result)),
    ]


@styled
def _strata(result: Result) -> list[Block]:
    if not result["by"] or result["frequencies"].empty:
        return []
    values = list(result["frequencies"]["value"].head(3))
    samples = result["unseen"].iloc[1:].nlargest(MAX_PLOTTED, "shoes").sort_index()
    samples = samples.set_index("stratum")
    height_in = 1.2 + 0.25 * len(samples)
    figure, panels = subplots(1, len(values), height_in=height_in, sharey=True, squeeze=False)
    for axes, value in zip(panels[0], values, strict=True):
        rows = result["by_stratum"]
        rows = rows[rows["value"] == value].set_index("stratum").reindex(samples.index)
        rows = rows.fillna({"share": 0, "low": 0, "high": samples["any_one_high"]})
        draw_intervals(axes, list(rows.index), rows["share"], rows["low"], rows["high"])
        axes.set(title=value[:30], xlim=(0, None))
        axes.xaxis.set_major_formatter(PERCENT)
    return [
        Plot(figure, "The share of the commonest values in each stratum, with 95% intervals"),
        Table(text.shares_table(result, "by_stratum")),
    ]


def _unseen(result: Result) -> list[Block]:
    table = in_percent(result["unseen"], "any_one_high", "together")
    table = table.rename(columns={"any one high": "any one, at most", "together": "all together"})
    return [text.unseen_note(result), *([Table(table)] if result["by"] else [])]


@styled
def _damage(damage: Result) -> list[Block]:
    grid = damage["map"].dropna("x", how="all", subset=["high"])
    grid = damage["map"].sel(x=slice(float(grid["x"].min()), float(grid["x"].max())))
    figure, panels = subplots(1, 4, height_in=5, sharey=True)
    # The limit soars at the rim, where few shoes touch; the scale is set for the rest.
    top = 100 * max(np.nanquantile(grid["high"], 0.95), np.nanmax(grid["per_cm2"]))
    contact = grid["contact_cm2"].where(grid["high"].notnull()) / damage["shoes"]
    mesh = panels[0].pcolormesh(grid["x"], grid["y"], 100 * contact, cmap="Greys", vmin=0)
    figure.colorbar(mesh, ax=panels[0], location="bottom", label="mm² per shoe and cell")
    panels[0].set(title="Contact", ylabel="Heel (0) to toe (1)", ylim=(-0.03, 1.03))
    layers = {"low": "Lower limit", "per_cm2": "Estimate", "high": "Upper limit"}
    for axes, (layer, title) in zip(panels[1:], layers.items(), strict=True):
        mesh = axes.pcolormesh(grid["x"], grid["y"], 100 * grid[layer], vmin=0, vmax=top)
        axes.set(title=title)
    label = "Marks per 100 cm² of contact"
    figure.colorbar(mesh, ax=panels[1:], location="bottom", label=label, extend="max", aspect=60)
    for axes in panels:
        axes.set(aspect="equal", xlabel="Medial to lateral")
        axes.grid(False)
        axes.collections[0].set_rasterized(True)
    caption = (
        f"Smoothed over {damage['bandwidth']:g} sole lengths, which flattens sharper peaks. "
        "The 95% limits allow for that, except at spots under about 0.06 sole lengths across. "
        "They hold for one place at a time."
    )
    return [
        text.damage_note(damage),
        Plot(figure, "Maps of the sole: contact, and the rate of damage with its limits", caption),
        Table(text.rates_table(damage), "Marks per 100 cm² of contact"),
    ]


@styled
def _agreement(agreement: Result) -> list[Block]:
    blocks: list[Block] = [*text.agreement_notes(agreement)]
    if between := agreement["between"]:
        pairs = between["pairs"].sort_values("rate")
        shown = pairs.head(MAX_PLOTTED)
        figure, axes = subplots(height_in=1 + 0.25 * len(shown))
        names = list(shown["examiner_a"] + " and " + shown["examiner_b"])
        draw_intervals(axes, names, shown["rate"], shown["low"], shown["high"])
        axes.set(xlabel="Share of marks that both made", xlim=(0, 1))
        axes.xaxis.set_major_formatter(PERCENT)
        blocks.append(Plot(figure, "Agreement of pairs of examiners, the lowest first"))
        blocks.append(Table(in_percent(pairs, "rate"), "Each pair of examiners"))
    if truth := agreement["truth"]:
        rows = truth["examiners"].head(2 * MAX_PLOTTED)
        figure, both = subplots(1, 2, height_in=1 + 0.125 * len(rows), sharey=True)
        titles = {"sensitivity": "True damage found", "precision": "Marks that were true"}
        for axes, (measure, title) in zip(both, titles.items(), strict=True):
            at = rows[rows["measure"] == measure]
            draw_intervals(axes, list(at["examiner"]), at["rate"], at["low"], at["high"])
            axes.set(title=title, xlim=(0, 1))
            axes.xaxis.set_major_formatter(PERCENT)
        blocks.append(Plot(figure, "Each examiner against the known truth"))
        blocks.append(Table(in_percent(truth["examiners"], "rate"), "Against the known truth"))
    return blocks
