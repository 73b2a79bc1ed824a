"""The report on one pair, for any kind. Shoe prints get an examiner's sections too."""

import math
from contextlib import suppress
from pathlib import PurePath

import pandas as pd

from tread.formats.errors import TreadError
from tread.formats.locations import Location
from tread.report.page import Block, Facts, Image, Note, Section, Table, write_report
from tread.stats.slr.background import describe_matcher
from tread.workflows.compare import PairResult

NO_MODEL = (
    "No SLR model was given, so there is no likelihood ratio. A score is not a probability, and "
    "says nothing about the strength of the evidence by itself."
)


def write_pair_report(result: PairResult, out: Location) -> None:
    sections = [Section("The score", result_blocks(result))]
    if result.slr and result.ratio:
        from tread.report.slr import case_section

        values = {"score": result.score, **result.features}
        sections.append(case_section(result.slr, values, result.ratio))
    with suppress(TreadError):  # a blank page has no picture, and the result gives the reason
        sections += pictures(result)
    files = {
        f"{letter}: {file}": f"SHA-256 {digest}"
        for letter, file, digest in zip("AB", result.files, result.sha256, strict=True)
    }
    write_report(
        str(out),
        title=result.kind.question,
        subtitle=f"A: {PurePath(result.files[0]).name}, B: {PurePath(result.files[1]).name}",
        sections=[*sections, Section("The files", [Facts(files)])],
        provenance=result.provenance,
    )


def result_blocks(result: PairResult) -> list[Block]:
    blocks: list[Block] = [Note(result.doubt, warning=True)] if result.doubt else []
    if result.reason:
        blocks.append(Note(result.reason, warning=True))
    elif not result.ratio:
        blocks.append(Note(NO_MODEL))
    if not math.isnan(result.score):
        rows = [
            ("score", result.score, f"higher is more alike; {describe_matcher(result.matcher)}")
        ]
        rows += [(k, value, result.meanings.get(k, "")) for k, value in result.features.items()]
        blocks.append(Table(pd.DataFrame(rows, columns=["measure", "value", "meaning"])))
    return blocks


def pictures(result: PairResult) -> list[Section]:
    legend = result.kind.picture_legend
    if result.matcher["kind"] != "shoe":
        picture = Image(result.kind.picture(*result.items), "The two items, aligned", legend)
        return [Section("The items", [picture])]
    from tread.analysis.kinds.shoe.examination import examine
    from tread.report.examiner import shoe_sections

    return shoe_sections(examine(*result.items), legend)
