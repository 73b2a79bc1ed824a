"""The wear of a scanned sole, for the terminal."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from tread.report.words import figure, table_text

NAMES = {
    "area_mm2": "area, mm²",
    "mean_mm": "mean, mm",
    "deepest_mm": "deepest, mm",
    "volume_mm3": "volume lost, mm³",
}


def region_table(summary: Mapping[str, Any]) -> pd.DataFrame:
    table = pd.DataFrame(summary["regions"]).round({"mean_mm": 3, "deepest_mm": 2})
    return table.round({"volume_mm3": 0}).rename(columns=NAMES)


def wear_text(summary: Mapping[str, Any]) -> str:
    lost = (
        f"Volume lost: {figure(summary['volume_mm3'])} mm³ over {figure(summary['area_mm2'])} mm²."
    )
    fits = [
        f"{scan['file']}: ICP {'settled' if scan['converged'] else 'stopped'} after "
        f"{scan['iterations']} iterations."
        for scan in summary["scans"]
        if scan["iterations"]
    ]
    return "\n".join(
        [lost, "", table_text(region_table(summary), 200), "", *fits, *summary["notes"]]
    )
