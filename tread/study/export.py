"""A zip of flattened prints with their manifest, made as it is sent."""

import dataclasses
import io
import json
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from sqlalchemy import select

from tread.formats.errors import TreadError
from tread.formats.provenance import provenance, sha256
from tread.formats.tables import write_table
from tread.study import outputs
from tread.study.folder import Study, audit
from tread.study.manifest import COLUMNS, EVERYTHING, Filter, manifest_rows
from tread.study.tables import Volunteer, now

FORMAT = 1


class _Pipe(io.RawIOBase):
    def __init__(self) -> None:
        self.pieces: list[bytes] = []

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self.pieces.append(bytes(data))
        return len(data)

    def drain(self) -> bytes:
        pieces, self.pieces = self.pieces, []
        return b"".join(pieces)


def export_zip(study: Study, wanted: Filter, who: str, name: str) -> Iterator[bytes]:
    """Registers the export under `name` at once, and returns its bytes piece by piece."""
    with study.reading() as db:
        rows = list(manifest_rows(db, wanted))
    if not rows and wanted in (Filter(), EVERYTHING):
        raise TreadError("The study has no accepted prints that may be shared yet. Collect some.")
    if not rows:
        raise TreadError("No print that may be shared fits this filter. Widen it.")
    chosen = {key: str(value) for key, value in dataclasses.asdict(wanted).items() if value}
    with study.writing() as db:
        export = outputs.register(db, study, "export", name, {row["group"] for row in rows}, who)
        export.note = f"{len(rows):,} prints" + "".join(f", {k}={v}" for k, v in chosen.items())
        audit(db, who, "export", f"{export.id}: {export.note}")
    return _pieces(study, rows, wanted, {"export": export.id, "filter": chosen})


def _pieces(study: Study, rows: list[dict], wanted: Filter, about: dict) -> Iterator[bytes]:
    pipe, sent, hashes, absent = _Pipe(), [], {}, 0
    with zipfile.ZipFile(pipe, "w") as archive, tempfile.TemporaryDirectory() as folder:
        for row in rows:
            with study.reading() as db:  # a download may take hours, and minds change
                shares = db.scalar(select(Volunteer.shares).filter_by(id=row["group"]))
            if shares is None or not (shares or wanted.private):
                continue
            if (data := study.objects.get(row["file"])) is None:
                absent += 1
                continue
            sent.append(row | {"file": f"prints/{row['id']}.png"})
            hashes[sent[-1]["file"]] = sha256(data)
            archive.writestr(sent[-1]["file"], data)
            yield pipe.drain()
        manifest = Path(folder, "manifest.csv")
        write_table(pd.DataFrame(sent, columns=list(COLUMNS)), manifest)
        archive.write(manifest, manifest.name, zipfile.ZIP_DEFLATED)
        record = {"format": FORMAT, "made_at": f"{now():%FT%TZ}", "replaced_or_lost": absent}
        record |= provenance(hashes, about)
        archive.writestr("export.json", json.dumps(record, indent=1), zipfile.ZIP_DEFLATED)
    yield pipe.drain()
