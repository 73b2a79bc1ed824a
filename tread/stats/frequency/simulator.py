"""Simulated marks of damage whose true rate is known, to try the map and the agreement on."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from tread.stats.frequency.damage import AXES, STEP

SHAPES = ("cut", "hole", "scratch")
PATCH_MM2 = (STEP * 290) ** 2  # on a sole of 29 cm


def true_rate_per_cm2(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Damage is three times as common at the outer heel as elsewhere."""
    return 0.08 + 0.16 * np.exp(-((x - 0.06) ** 2 + (y - 0.12) ** 2) / (2 * 0.1**2))


def simulate_damage(
    wearers: int,
    *,
    examiners: int = 0,
    wearer_sd: float = 0.5,
    rate_per_cm2: Callable[[np.ndarray, np.ndarray], np.ndarray] = true_rate_per_cm2,
    seed: int = 0,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The marks and the contact of two shoes a wearer. The true marks have the examiner `truth`.

    Each examiner finds 70% of the damage, about 1 mm off, and adds two false marks a shoe.
    """
    rng = np.random.default_rng(seed)
    x, y = (grid.ravel() for grid in np.meshgrid(AXES["x"], AXES["y"]))
    half_width = (0.14 + 0.05 * np.sin(5 * y - 2) * y) * np.clip(1 - (2 * y - 1) ** 6, 0, 1) ** 0.5
    x, y = (axis[abs(x) < half_width] for axis in (x, y))
    marks, contact = [], []
    for wearer in range(wearers):
        roughness = rng.lognormal(-(wearer_sd**2) / 2, wearer_sd)
        area = PATCH_MM2 * rng.random(len(x)) * np.where((y > 0.3) & (y < 0.5), 0.15, 1)
        for source in (f"{wearer}L", f"{wearer}R"):
            contact.append(pd.DataFrame({"source": source, "x": x, "y": y, "area_mm2": area}))
            counts = rng.poisson(roughness * rate_per_cm2(x, y) * area / 100)
            true = np.c_[x, y].repeat(counts, axis=0)
            true += rng.uniform(-STEP / 2, STEP / 2, true.shape)
            looks = [(rng.lognormal(1, 0.7), rng.choice(SHAPES)) for _ in true]
            shoe = [("truth", *place, *look) for place, look in zip(true, looks, strict=True)]
            for examiner in (f"E{number + 1}" for number in range(examiners)):
                for at in np.flatnonzero(rng.random(len(true)) < 0.7):
                    shoe.append((examiner, *rng.normal(true[at], 0.003), *looks[at]))
                shoe += [(examiner, x[at], y[at], 1, "hole") for at in rng.integers(len(x), size=2)]
            if not len(true):
                shoe.append(("truth", np.nan, np.nan, np.nan, None))
            marks += [(source, str(wearer), *mark) for mark in shoe]
    columns = ["source", "group", "examiner", "x", "y", "size_mm", "shape"]
    return pd.DataFrame(marks, columns=columns), pd.concat(contact, ignore_index=True)
