"""The `tread` command. Each module here lists its commands in `COMMANDS`.

A command parses, calls one workflow and prints. It imports that workflow inside its body, which
keeps `tread --help` quick.
"""

import atexit
import gc
import importlib
import logging
import os
import pkgutil
from collections.abc import Iterator
from typing import Any

import click

from tread.formats.errors import TreadError
from tread.formats.version import __version__

SECTIONS = {
    "For volunteers": "kit check",
    "For project leads and operators": "serve study",
    "For statisticians: from items to scores": "demo analyze score compare index search",
    "From scores and responses to inference": "slr evaluate errors effects frequency",
    "Comparing and learning methods": "contest train predict learn fuse",
    "For examiners: shoe prints and soles": "rectify clean align combine damage wear deform "
    "sole-print outsole elements",
    "Other evidence": "toolmark measure silhouettes stature tattoo",
}


class Text(click.types.StringParamType):
    """Click completes nothing for text, not even file names, and most of our texts are those."""

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list:
        return click.Path().shell_complete(ctx, param, incomplete)


class Tread(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        left = dict(self.commands)
        sections = {title: names.split() for title, names in SECTIONS.items()}
        for title, names in (sections | {"More": list(left)}).items():
            rows = [(n, left.pop(n).get_short_help_str(200)) for n in names if n in left]
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except TreadError as error:
            message = str(error)
        except OSError as error:
            if error.filename is None:
                raise
            message = f"{error.filename}: {error.strerror}. Check the path and its permissions."
        click.echo(f"Error: {message}", err=True)
        ctx.exit(2)


@click.group(cls=Tread, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="tread")
def main() -> None:
    """Scores, likelihood ratios and error rates for forensic pattern evidence.

    `tread COMMAND --help` gives each command's options and an example. Start with `tread demo`.
    """
    log = logging.getLogger("tread")
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.INFO)
    # Looking for garbage among the libraries' objects, on import and on exit, costs a second.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    # NumPy and SciPy each bring a pool of threads, which stall on small matrices on a busy machine.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from tread.analysis.engine.runner import reuse_memory

    reuse_memory()


def every_command(command: click.Command = main) -> Iterator[click.Command]:
    yield command
    for below in getattr(command, "commands", {}).values():
        yield from every_command(below)


for module in pkgutil.iter_modules(__path__):
    for command in getattr(importlib.import_module(f"{__name__}.{module.name}"), "COMMANDS", ()):
        main.add_command(command)

for command in every_command():
    for param in command.params:
        if param.type is click.STRING:
            param.type = Text()
