"""`tread compare`."""

import math
from typing import Any

import click

from tread.cli import shared


@click.command()
@click.argument("a")
@click.argument("b")
@shared.kind_option
@shared.method_option
@shared.model_option
@click.option(
    "--ppi",
    type=shared.POSITIVE,
    metavar="N",
    help="Pixels per inch of both.  [default: the files' tags]",
)
@click.option(
    "--ppi-b", type=shared.POSITIVE, metavar="N", help="Pixels per inch of B, if they differ."
)
@click.option(
    "--mirrored", type=click.Choice(["a", "b", "both"]), help="Flip this one, as for a film lift."
)
@click.option("--mask-a", metavar="FILE", help="An image that is white where A is evidence.")
@click.option("--mask-b", metavar="FILE", help="The same for B.")
@click.option("--slr", metavar="MODEL", help="Give a likelihood ratio by this SLR model.")
@click.option("--gap-days", type=float, help="Days between the two items, for the SLR model.")
@click.option(
    "--capture", nargs=2, metavar="A B", help="The two capture methods, for the SLR model."
)
@shared.report_option
@shared.json_option
def compare(
    a: str, b: str, mask_a: str | None, mask_b: str | None, as_json: bool, **options: Any
) -> None:
    """Score one pair, and with --slr weigh the evidence.

    \b
    Example:
      tread compare mark.png shoe.png --ppi 300 --slr results/slr.json --gap-days 14
    """
    from tread.workflows.compare import compare

    given = {name: value for name, value in options.items() if value is not None}
    result = compare(a, b, masks=(mask_a, mask_b), **given)
    if as_json:
        return shared.print_json(result.as_dict())
    click.echo("No score." if math.isnan(result.score) else f"Score: {result.score:.4g}")
    for name, value in result.features.items():
        click.echo(f"  {name}: {value:.4g}  ({result.meanings.get(name, name)})")
    if result.doubt:
        click.echo(result.doubt)
    if result.reason:
        click.echo(result.reason)
    elif result.ratio:
        from tread.report.slr_text import ratio_sentence

        note = [f"{result.ratio['note'].capitalize()}."] if result.ratio["note"] else []
        click.echo("\n".join([ratio_sentence(result.ratio), *note, *result.ratio["cautions"]]))


COMMANDS = [compare]
