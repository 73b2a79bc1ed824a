"""The image tools: `rectify`, `clean`, `align`, `combine`, `damage`, `wear` and `deform`."""

from pathlib import Path
from typing import Any

import click

from tread.cli.shared import (
    comma_list,
    json_option,
    points_option,
    ppi_option,
    print_json,
    report_option,
    show,
    unit_option,
)
from tread.formats.errors import TreadError

prints_argument = click.argument("prints", nargs=-1, required=True)


def _sides(ctx: click.Context, param: click.Parameter, text: str | None) -> list[float] | None:
    try:
        return (
            None
            if text is None
            else [float(side) for side in text.lower().replace(",", "x").split("x")]
        )
    except ValueError:
        raise click.BadParameter("give two lengths in mm, as in 150x300.") from None


def _values(ctx: click.Context, param: click.Parameter, text: str | None) -> dict[str, float]:
    try:
        pairs = [word.split("=") for word in comma_list(ctx, param, text) or ()]
        return {name.strip(): float(value) for name, value in pairs}
    except ValueError:
        raise click.BadParameter("give names and numbers, as in days=120,weight=80.") from None


def _show(result: dict[str, Any], table: str, as_json: bool) -> None:
    from tread.report.words import table_text

    if as_json:
        return print_json(result)
    click.echo(table_text(result[table]))


@click.command()
@click.argument("photo")
@click.option("--out", required=True, metavar="FILE.png", help="The flat image, with its ppi.")
@points_option("--points", "In place of a ruler: a rectangle's corners, in order around it.")
@click.option(
    "--size",
    "size_mm",
    metavar="MMxMM",
    callback=_sides,
    help="From the first point to the second, and from there to the third.",
)
@click.option("--margin", "margin_mm", metavar="MM", default=0.0, help="Kept around the points.")
@click.option("--keep-ruler", is_flag=True, help="Do not crop to the inside of the L.")
@json_option
def rectify(photo: str, as_json: bool, **options: Any) -> None:
    """Flatten and scale a scene photo, from its L-shaped millimetre ruler or from four points.

    \b
    Example:
      tread rectify scene.jpg --out mark.png
    """
    from tread.workflows.image_tools import rectify

    made = rectify(photo, **options)
    if as_json:
        return print_json({"ppi": made.ppi, **made.record})
    click.echo(f"Wrote {options['out']} at {made.ppi} ppi, scaled by the {made.record['from']}.")


@click.command()
@click.argument("prints")
@click.option("--out", required=True, metavar="FILE.png|DIR", help="A new folder, for a manifest.")
@click.option("--template", metavar="FILE.png", help="A template, or a clean print of the design.")
@click.option("--binary", is_flag=True, help="Black and white. Scoring does better on grey.")
@ppi_option
@json_option
def clean(prints: str, as_json: bool, **options: Any) -> None:
    """Cut a print, or each of a manifest's, from its background, and write its mask beside it.

    \b
    Example:
      tread clean manifest.csv --out cleaned
    """
    from tread.workflows.image_tools import clean

    done = clean(prints, **options)
    if as_json:
        return print_json({"cleaned": done, **done.attrs})
    click.echo(
        f"Cleaned {len(done)} into {options['out']}; left out {len(done.attrs['problems'])}."
    )


@click.command()
@click.argument("a")
@click.argument("b")
@click.option("--out", metavar="FILE.png", help="The overlay: A orange, B blue, both dark.")
@click.option("--moved", metavar="FILE.png", help="B as it lies on A, in grey.")
@report_option
@ppi_option
@json_option
def align(a: str, b: str, as_json: bool, **options: Any) -> None:
    """Lay print B on print A, and measure how it is stretched and bent.

    \b
    Example:
      tread align step.png hop.png --out overlay.png
    """
    from tread.workflows.image_tools import align

    record = align(a, b, **options).record
    if as_json:
        return print_json(record)
    click.echo(
        "B is {length_pct:+.1f}% in length and {width_pct:+.1f}% in width against A, "
        "and bent by {bend_mm:.2f} mm.".format(**record)
    )


@click.command()
@prints_argument
@click.option("--out", required=True, metavar="FILE.png", help="The combined print.")
@click.option(
    "--how",
    type=click.Choice(["mean", "darkest", "lightest"]),
    default="mean",
    show_default=True,
    help="What each pixel takes from the prints.",
)
@ppi_option
@json_option
def combine(prints: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Combine replicates of one shoe into one better print.

    \b
    Example:
      tread combine step1.png step2.png step3.png --out shoe.png
    """
    from tread.workflows.image_tools import combine

    record = combine(prints, **options).record
    if as_json:
        return print_json(record)
    click.echo(f"Wrote {options['out']}. Scores against {record['base']}:")
    for file, score in record["scores_against_base"].items():
        click.echo(f"  {score:.2f}  {file}")


@click.command()
@prints_argument
@click.option("--out", metavar="TABLE", help="The marks, for `tread frequency`.")
@click.option("--contact", metavar="TABLE", help="The area in contact, for its --contact.")
@click.option(
    "--foot",
    type=click.Choice(["left", "right"]),
    help="[default: the manifest's, or the outline's]",
)
@report_option
@ppi_option
@json_option
def damage(prints: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """The cuts and holes that recur in replicates, from a manifest or from one shoe's images.

    \b
    Example:
      tread damage manifest.csv --out damage.csv --report damage.html
    """
    from tread.workflows.damage import damage

    result = damage(prints, **options)
    del result["contact"]
    _show(result, "shoes" if options["out"] else "marks", as_json)


@click.command()
@prints_argument
@click.option(
    "--by",
    metavar="COLUMNS",
    callback=comma_list,
    help="Predict from these, such as steps,weight.  [default: days]",
)
@click.option("--at", metavar="NAME=VALUE,…", callback=_values, help="Predict at these values.")
@click.option("--out", metavar="TABLE", help="The measures of each visit; for meshes, the map.")
@click.option("--maps", metavar="DIR", help="A two-colour map for each later visit.")
@unit_option
@report_option
@ppi_option
@json_option
def wear(prints: tuple[str, ...], unit: str | None, as_json: bool, **options: Any) -> None:
    """The change between visits, and its prediction: from a manifest, or one shoe's files in order.

    The files may be prints, or 3D scans of the sole (.stl, .ply, .obj).

    \b
    Example:
      tread wear manifest.csv --at days=120 --report wear.html
    """
    from tread.formats.meshes import MESH_SUFFIXES

    if Path(prints[0]).suffix.lower() in MESH_SUFFIXES:
        return _mesh_wear(prints, as_json, unit, **options)
    from tread.report.words import table_text
    from tread.workflows.wear import wear

    if unit:
        raise TreadError("--unit is for meshes. Give a print's scale with --ppi.")
    result = wear(prints, **options)
    _show(result, "visits", as_json)
    for measure, model in {} if as_json else result["models"].items():
        text = model.get(
            "reason"
        ) or "a new wearer's shoe, with its 95% range (none beyond the data)\n" + table_text(
            model["predictions"]
        )
        click.echo(f"\n{measure}: {text}")


def _mesh_wear(
    scans: tuple[str, ...], as_json: bool, unit: str | None, out: Any, report: Any, **others: Any
) -> None:
    from tread.report.soles_text import wear_text
    from tread.workflows.soles import sole_wear, wear_summary

    if given := [name for name, value in others.items() if value]:
        raise TreadError(f"--{given[0]} is for prints, and these are meshes. Leave it out.")
    summary = wear_summary(sole_wear(scans, out=out, report=report, unit=unit))
    show(summary, as_json, wear_text)


@click.command()
@click.argument("manifest")
@click.option(
    "--by", default="action", show_default=True, help="The column with the style of step."
)
@click.option("--out", metavar="TABLE", help="The measures of each pair.")
@report_option
@ppi_option
@json_option
def deform(manifest: str, as_json: bool, **options: Any) -> None:
    """How much a sole stretches and bends between styles of step.

    \b
    Example:
      tread deform manifest.csv --by action --report deformation.html
    """
    from tread.workflows.wear import deform

    _show(deform(manifest, **options), "styles", as_json)


COMMANDS = [rectify, clean, align, combine, damage, wear, deform]
