from unittest.mock import Mock

import numpy as np
import pandas as pd

from tread.report import page
from tread.report.curves import draw_det
from tread.report.intervals import draw_intervals
from tread.report.style import as_svg, subplots

HOSTILE = '<script>alert("x")</script> $\\nosuch{$'


def test_users_text_stays_text_in_every_block(tmp_path):
    figure, axes = subplots()
    axes.bar([HOSTILE], [1], label=HOSTILE)
    axes.legend()
    picture = page.Image(np.zeros((9, 9, 3), np.uint8), HOSTILE, HOSTILE)
    blocks = [
        HOSTILE,
        page.Note(HOSTILE, warning=True),
        page.Bullets([HOSTILE]),
        page.Facts({HOSTILE: HOSTILE}),
        page.Headlines([(HOSTILE, HOSTILE, HOSTILE)]),
        page.Table(pd.DataFrame({HOSTILE: [HOSTILE]}), HOSTILE),
        page.Plot(figure, HOSTILE, HOSTILE),
        page.Gallery([picture]),
    ]
    path = tmp_path / "report.html"
    sections = [page.Section(HOSTILE, blocks)]
    page.write_report(path, title=HOSTILE, sections=sections, provenance={HOSTILE: 1})
    html = path.read_text()
    assert "<script" not in html
    assert html.count("&lt;script&gt;") == 20
    assert html.count('src="data:image/') == html.count("src=") == 2


def test_log_axes_have_plain_ticks():
    figure, axes = subplots()
    axes.loglog([0.01, 100], [1, 1000])
    assert b"mathdefault" not in as_svg(figure)


def test_a_long_table_says_what_it_leaves_out():
    table = page.Table(pd.DataFrame({"n": range(1500)}), max_rows=2)
    html = page.render_report(title="t", sections=[page.Section("s", [table])])
    assert "The first 2 of 1,500 rows" in html


def test_rounding_never_shows_a_perfect_figure():
    assert [page.show(v) for v in (0.99996, 0.9999999, 1.0, np.nan)] == [
        "0.99996",
        "0.99999",
        "1",
        "–",
    ]


def test_a_long_label_of_two_values_keeps_both():
    label, (_, axes) = "2017-11-06 to 2018-01-12 vs 2018-01-31 to 2018-02-14", subplots()
    draw_intervals(axes, [label], [1], [0], [2])
    assert axes.get_yticklabels()[0].get_text().split() == label.split()


def test_the_ticks_of_a_det_plot_do_not_run_together():
    rates, size = np.linspace(0, 1, 5), {"pairs": 901}
    result = Mock(fmr_curve=rates, fnmr_curve=1 - rates, mates=size, non_mates=size)
    result.eer.value = 0.5
    figure, (_, axes) = subplots(1, 2)
    draw_det(axes, result)
    figure.draw_without_rendering()
    first, second = (label.get_window_extent() for label in axes.get_xticklabels()[:2])
    assert not first.overlaps(second)
