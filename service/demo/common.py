"""The files that each demo leaves in its folder."""

import json
import secrets
from pathlib import Path

from sortline.calibrations.tables import Table, write_csv
from sortline.calibrations.tables.write import band_names


def write_table(table: Table, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv({**table.columns, **dict(zip(band_names(table.axis), table.spectra.T, strict=True))}, file)


def write_line(folder: Path, template: str, **values: object) -> None:
    name = json.dumps(f"demo-{secrets.token_hex(3)}")  # so that demos can run side by side
    (folder / "line.toml").write_text(template.format(name=name, **values), "utf-8")
