"""Coverage of the intervals of `tread frequency`, on simulated samples, and its speed."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.common import cpu_seconds, print_table
from tread.stats.frequency import damage
from tread.stats.frequency.designs import design_frequencies
from tread.stats.frequency.marks import code_marks
from tread.stats.frequency.simulator import simulate_damage, true_rate_per_cm2
from tread.workflows.frequency import frequency

POPULARITY = 1 / np.arange(1, 1001) / (1 / np.arange(1, 1001)).sum()  # Zipf's law, 1,000 designs


def sample_of_shoes(wearers: int, rng: np.random.Generator) -> pd.DataFrame:
    """One to three pairs a wearer. Half of a wearer's pairs are of a favourite design."""
    owner = np.arange(wearers).repeat(rng.integers(1, 4, wearers))
    favourite, other = (rng.choice(1000, size, p=POPULARITY) for size in (wearers, len(owner)))
    design = np.where(rng.random(len(owner)) < 0.5, favourite[owner], other)
    return pd.DataFrame({"group": owner.repeat(2), "design": design.repeat(2)})


def designs(runs: int = 300) -> None:
    rng, rows = np.random.default_rng(0), []
    for wearers in (30, 300):
        hits = []
        for _ in range(runs):
            shoes = sample_of_shoes(wearers, rng)
            result = design_frequencies(shoes, of=["design"], ask=["0", "9"])
            limits = result["frequencies"].set_index("value").loc[["0", "9"]]
            limits = pd.concat([limits, result["unseen"]])
            true = [*POPULARITY[[0, 9]], 1 - POPULARITY[shoes["design"].unique()].sum()]
            hits.append((limits["low"] <= true) & (true <= limits["high"]))
        rows.append((wearers, *(100 * np.mean(hits, axis=0)).round(1)))
    print_table(["wearers", "a design of 13%", "a design of 1.3%", "all unseen designs"], rows)


def spot(x0: float, y0: float, sd_x: float, sd_y: float, times: float) -> tuple[Callable, dict]:
    """A rate that is so many times the usual at one place, and that place."""

    def rate(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        near = np.exp(-(((x - x0) / sd_x) ** 2 + ((y - y0) / sd_y) ** 2) / 2)
        return 0.08 * (1 + (times - 1) * near)

    return rate, {"x": x0, "y": y0}


SPOTS = {  # the limits were developed on the first, at this width and at half of it
    "heel": (true_rate_per_cm2, {"x": 0.06, "y": 0.12}),
    "ball": spot(-0.04, 0.7, 0.04, 0.04, 5),
    "toe": spot(0, 0.94, 0.07, 0.07, 4),
    "band": spot(0, 0.6, 1, 0.03, 3),
    "hollow": spot(0, 0.7, 0.06, 0.06, 0.2),
    "point": spot(0, 0.2, 0.015, 0.015, 5),
}


def damage_map(runs: int = 200) -> None:
    settings = [("heel", 10, 0.5), ("heel", 30, 0.0), ("heel", 30, 0.5), ("heel", 30, 1.0)]
    settings += [("ball", 20, 0.7), ("toe", 60, 0.7), ("band", 60, 0.3), ("hollow", 60, 0.3)]
    rows = []
    for name, wearers, wearer_sd in [*settings, ("point", 30, 0.5)]:
        (rate, place), hits, widths = SPOTS[name], [], []
        for seed in range(1000, 1000 + runs):
            drawn = simulate_damage(wearers, wearer_sd=wearer_sd, rate_per_cm2=rate, seed=seed)
            result = damage.damage_frequencies(code_marks(drawn[0]), drawn[1])
            grid = result["map"]
            true = rate(grid["x"], grid["y"])
            covered = ((grid["low"] <= true) & (true <= grid["high"])).where(grid["high"].notnull())
            whole, mean = result["rates"].iloc[0], true.weighted(grid["contact_cm2"]).mean()
            peak = covered.sel(place, method="nearest")
            hits.append([whole["low"] <= mean <= whole["high"], covered.mean(), peak])
            widths.append(((grid["high"] - grid["low"]) / true).median())
        shares = (100 * np.mean(hits, axis=0)).round(1)
        rows.append((name, wearers, wearer_sd, *shares, np.mean(widths).round(1)))
    covers = ["whole sole", "mean over cells", "at the spot"]
    print_table(["spot", "wearers", "SD of log rate", *covers, "width over rate"], rows)


def speed() -> None:
    rows = []
    for wearers in (100, 1000):
        shoes = sample_of_shoes(100 * wearers, np.random.default_rng(0))
        marks, contact = simulate_damage(wearers, examiners=2)
        for name, table, options in [("shoes", shoes, {}), ("marks", marks, {"contact": contact})]:
            seconds = cpu_seconds(lambda: frequency(table, **options))  # noqa: B023
            rows.append((name, len(table), round(seconds, 2)))
    print_table(["table", "rows", "CPU seconds"], sorted(rows))


if __name__ == "__main__":
    designs()
    damage_map()
    speed()
