"""The report on whether a factor changes the scores."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from scipy.cluster.hierarchy import dendrogram

from tread.report import effects_text as text
from tread.report.effects_text import Result
from tread.report.intervals import MAX_LABEL, draw_intervals
from tread.report.page import Block, Headlines, Note, Plot, Section, Table, write_report
from tread.report.style import COLOURS, GREY, INK, styled, subplots

MAX_GROUPS = 30
MAX_PANELS = 3


def write_effects_report(path: str | Path, result: Result) -> None:
    sections = [
        Section("Is there an effect?", _tests(result)),
        Section("How large is it?", _sizes(result)),
        Section("A look at the observations", _look(result)),
        Section("How the groups differ", _classifiers(result)),
    ]
    title = f"Does {result['by']} change the scores?"
    write_report(path, title=title, sections=sections, provenance=result["provenance"])


def _tests(result: Result) -> list[Block]:
    tests = text.tests_table(result).to_dict("records")
    return [
        Note(text.verdict(result)),
        Headlines(
            [(t["test"], f"p = {t['p']:.3g}", f"{t['statistic']} {t['value']:.3f}") for t in tests]
        ),
        text.overview(result),
        *(Note(note, warning=True) for note in result["notes"]),
        Table(text.anova_table(result), "Mixed-model ANOVA of each feature"),
    ]


@styled
def _sizes(result: Result) -> list[Block]:
    means, points = result["means"], result["points"]
    labels = list(means["label"].unique()[:MAX_GROUPS])
    first = result["features"][0]
    strongest = result["anova"].sort_values("F", ascending=False)["feature"]
    features = list(dict.fromkeys([first, *strongest]))[:MAX_PANELS]
    height_in = 1 + (0.42 if max(map(len, labels)) > MAX_LABEL else 0.3) * len(labels)
    figure, panels = subplots(1, len(features), height_in=height_in, sharey=True, squeeze=False)
    places = points["label"].map({label: at for at, label in enumerate(labels)}).astype(float)
    for axes, feature in zip(panels[0], features, strict=True):
        rows = means[means["feature"] == feature].set_index("label").loc[labels]
        axes.plot(points[feature], places + 0.25, "|", color=GREY, alpha=0.6, rasterized=True)
        draw_intervals(axes, labels, rows["mean"], rows["low"], rows["high"])
        axes.set(title=feature)
    panels[0, 0].set_ylabel(result["by"])
    caption = "Means with 95% intervals over units. Each tick is one observation."
    blocks: list[Block] = [Plot(figure, "The mean of each group, with its interval", caption)]
    if len(result["trends"]):
        caption = "Slopes per unit of the factor, or per day; p is not adjusted"
        blocks.append(Table(text.trends_table(result), caption))
    return [*blocks, Table(text.means_table(result), "Means")]


@styled
def _look(result: Result) -> list[Block]:
    pca, clustering = result["pca"], result["clustering"]
    labels = list(result["means"]["label"].unique())
    ramp = colormaps["turbo"](np.linspace(0.05, 0.95, len(labels)))
    colours = dict(zip(labels, COLOURS if len(labels) <= len(COLOURS) else ramp, strict=False))
    figure, (plane, tree) = subplots(1, 2, height_in=4)
    for at, label in enumerate(labels):
        rows = pca["points"][pca["points"]["label"] == label]
        second = rows.get("PC2", np.full(len(rows), at))
        marker = "os^Dv"[at % 5]
        plane.plot(rows["PC1"], second, marker, color=colours[label], markersize=4, label=label)
    names = [f"PC{n + 1} ({share:.0%})" for n, share in enumerate(pca["explained"])]
    plane.set(title="Principal components", xlabel=names[0], ylabel=[*names, "Group"][1])
    if len(labels) <= MAX_GROUPS:
        figure.legend(loc="outside lower center", ncols=6 if max(map(len, labels)) < 12 else 2)
    drawn = dendrogram(clustering["linkage"], no_plot=True)
    tree.plot(
        np.transpose(drawn["icoord"]), np.transpose(drawn["dcoord"]), color=INK, linewidth=0.7
    )
    leaves = [colours[label] for label in clustering["labels"][drawn["leaves"]]]
    height = np.max(drawn["dcoord"])
    tree.bar(5 + 10 * np.arange(len(leaves)), -0.06 * height, 10, color=leaves)
    tree.set(title="Ward's clustering", xticks=[], ylabel="Distance")
    caption = (
        "Features are standardised, less the mean of their unit or block. The clusters agree with "
        f"the groups by an adjusted Rand index of {clustering['adjusted_rand']:.2f}, where chance "
        "gives 0 and full agreement 1."
    )
    return [
        Plot(figure, "Principal components and a dendrogram, coloured by group", caption),
        Table(pca["loadings"], "Loadings"),
    ]


def _classifiers(result: Result) -> list[Block]:
    if not (models := result["classifiers"]):
        return []
    odds = models["logistic"].set_index("feature").T.rename_axis("group").reset_index()
    return [
        text.classifier_note(result),
        Table(models["discriminant"], "Discriminant analysis: the weights of the leading axes"),
        Table(models["tree"], "A classification tree, in standard deviations from the mean"),
        Table(odds.iloc[:, :9], "Logistic regression: log odds per standard deviation"),
    ]
