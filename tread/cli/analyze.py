"""`tread analyze` and `tread demo`."""

from collections.abc import Callable
from typing import Any

import click

from tread.cli import shared


def _run(job: Callable[[], dict[str, Any]], as_json: bool) -> None:
    from tread.report.accuracy_text import evaluation_text
    from tread.report.slr_text import cost_line, model_text, not_validated

    with shared.resumable():
        result = job()
    if as_json:
        return shared.print_json(result | {"model": result["model"].summary()})
    if result["accuracy"]:
        click.echo(evaluation_text(result["accuracy"] | {"by": [], "notes": []}) + "\n")
    click.echo(model_text(result["model"]))
    if result["validation"]:
        click.echo(cost_line(result["validation"], "cllr"))
        for note in not_validated(result["validation"]):
            click.echo(f"Note: {note}")
    elif result["model"].usable:
        click.echo("Note: The units are too few to validate this model.")
    click.echo(f"\nThe report is {result['files']['report']}")


@click.command()
@click.argument("manifest")
@click.option(
    "--out", required=True, metavar="DIR", help="Gets scores.zarr, slr.json, report.html."
)
@shared.kind_option
@shared.method_option
@shared.model_option
@shared.non_mates_option
@shared.given_option
@shared.ppi_option
@click.option("--pairs", default="all", metavar="DESIGN", help="Which pairs, as for `tread score`.")
@shared.cache_option
@shared.seed_option
@shared.workers_option
@shared.scheduler_option
@shared.json_option
def analyze(manifest: str, as_json: bool, **options: Any) -> None:
    """The main job: from a manifest, a folder or a study to scores, an SLR model and a report.

    \b
    Example:
      tread analyze prints/manifest.csv --non-mates model,foot --out results
    """
    from tread.workflows.analyze import analyze

    _run(lambda: analyze(manifest, **options), as_json)


@click.command()
@click.option("--out", default="demo", show_default=True, metavar="DIR", help="For all its files.")
@shared.kind_option
@click.option(
    "--groups",
    type=click.IntRange(1, 1000),
    default=12,
    show_default=True,
    help="Simulated wearers, tools or people.",
)
@shared.seed_option
@shared.workers_option
@shared.scheduler_option
@shared.json_option
def demo(as_json: bool, **options: Any) -> None:
    """The main job on a simulated study, with nothing to set up.

    \b
    Example:
      tread demo --out demo
    """
    from tread.workflows.analyze import demo

    _run(lambda: demo(**options), as_json)


COMMANDS = [analyze, demo]
