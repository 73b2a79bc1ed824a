"""The wear of a scanned sole, as a page."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tread.report.page import Block, Headlines, Note, Plot, Section, Table
from tread.report.soles_text import region_table
from tread.report.style import styled, subplots
from tread.report.words import figure


def wear_sections(result: xr.Dataset, summary: Mapping[str, Any]) -> list[Section]:
    headlines = [
        ("Volume lost", f"{figure(summary['volume_mm3'])} mm³", "from the first scan to the last"),
        ("Mean wear", f"{summary['mean_mm']:.2f} mm", f"over {figure(summary['area_mm2'])} mm²"),
        ("Deepest wear", f"{summary['deepest_mm']:.2f} mm", "1% of the sole is deeper"),
    ]
    seen = (
        "Seen from below, with the toe to the right. Red is lost, blue gained, grey not in both "
        "scans."
    )
    regions: list[Block] = [
        Table(
            region_table(summary),
            "Left and right are the wearer's. Only what every scan shows is counted.",
        )
    ]
    if result.sizes["visit"] > 1:
        regions.insert(0, Plot(_trend(summary), "Mean wear of each region at each visit"))
    scans = (
        pd.DataFrame(summary["scans"])
        .drop(columns="pose")
        .astype({"overlap": float, "agreement": float})
    )
    alignment: list[Block] = [
        "The largest scan stays fixed. Overlap is the share of a scan that lies near it, and "
        "agreement "
        "the share of the grooves and walls there that coincide within 0.3 mm.",
        Table(scans),
    ]
    if "iteration" in result.dims:
        alignment.append(Plot(_convergence(result), "Steps and distances of ICP by iteration"))
    notes = [Note(note, warning=True) for note in summary["notes"]]
    return [
        Section("Wear", [Headlines(headlines), *notes, Plot(_maps(result), "Maps of wear", seen)]),
        Section("By region and visit", regions),
        Section("Alignment", alignment),
    ]


@styled
def _maps(result: xr.Dataset) -> Figure:
    page, axes = subplots(result.sizes["visit"], height_in=3.2, squeeze=False)
    limit = max(float(abs(result["wear_mm"]).quantile(0.998)), 0.1)
    x, y = result["x_mm"].to_numpy(), result["y_mm"].to_numpy()
    for plot, visit in zip(axes[:, 0], result["visit"].to_numpy(), strict=True):
        image = plot.imshow(
            result["wear_mm"].sel(visit=visit),
            "RdBu_r",
            vmin=-limit,
            vmax=limit,
            extent=(0, np.ptp(x), np.ptp(y), 0),
        )
        plot.set(title=f"Visit {visit} against visit 1", xlabel="mm", facecolor="#d5d9de")
        plot.grid(False)
        page.colorbar(image, ax=plot, label="wear, mm", shrink=0.8)
    return page


@styled
def _trend(summary: Mapping[str, Any]) -> Figure:
    page, axes = subplots()
    regions = pd.DataFrame(summary["regions"]).query("region != 'all'")
    zones = list(dict.fromkeys(regions["region"].str.split().str[0]))
    for region, rows in regions.groupby("region", sort=False):
        zone, side = str(region).split()
        style = "o-" if side == "left" else "s--"
        axes.plot(
            [1, *rows["visit"]],
            [0, *rows["mean_mm"]],
            style,
            color=f"C{zones.index(zone)}",
            label=region,
            markersize=4,
        )
    axes.set(xlabel="visit", ylabel="mean wear, mm")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    page.legend(loc="outside right center")
    return page


@styled
def _convergence(result: xr.Dataset) -> Figure:
    page, (steps, distances) = subplots(1, 2, height_in=2.8)
    for scan, rows in (
        result[["icp_step_mm", "icp_median_mm", "icp_p95_mm"]]
        .to_dataframe()
        .dropna()
        .groupby("scan")
    ):
        at = rows.index.get_level_values("iteration")
        (line,) = steps.semilogy(at, rows["icp_step_mm"].clip(1e-5), label=f"scan {scan}")
        distances.plot(at, rows["icp_median_mm"], color=line.get_color())
        distances.plot(at, rows["icp_p95_mm"], "--", color=line.get_color())
    steps.set(title="Movement in each step", xlabel="iteration", ylabel="mm")
    steps.legend()
    distances.set(
        title="Distance: median, and 95% (dashed)", xlabel="iteration", ylabel="mm", ylim=0
    )
    for axes in (steps, distances):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return page
