"""How makers name a cube's header, data file and references."""

import re
from pathlib import Path

from ..errors import SetupError

DATA_SUFFIXES = ("", ".raw", ".dat", ".bin", ".img", ".hyspex", ".cube", ".bil", ".bip", ".bsq")
REFERENCE = re.compile(r"(dark|white)ref(erence|_.*)(\.\w+)?\.hdr", re.IGNORECASE)
CORRECTED = re.compile(r"^reflectance_|_(rd|rf|refl|reflectance|rad|radiance)(_or)?\.", re.IGNORECASE)


def header_and_data(path: Path) -> tuple[Path, Path]:
    if not path.is_file():
        raise SetupError(f"{path}: no such file. Give an ENVI header (.hdr) or its data file")
    if path.suffix.lower() != ".hdr":
        headers = _beside(path, [f"{path.name}.hdr", f"{path.stem}.hdr"])
        if not headers:
            raise SetupError(f"{path}: its ENVI header, {path.stem}.hdr, is not beside it")
        return headers[0], path
    data = _beside(path, [path.stem + suffix for suffix in DATA_SUFFIXES])
    if not data:
        raise SetupError(f"{path}: no data file, such as {path.stem}.raw, is beside it. Give the data file's path")
    if len(data) > 1 and data[0].name != path.stem:
        raise SetupError(f"{path}: its data could be {data[0].name} or {data[1].name}. Give the data file's path")
    return path, data[0]


def references_beside(header: Path) -> tuple[Path, Path] | None:
    """Dark and white in Specim's layout or Headwall's. One of the two may not exist."""
    if REFERENCE.fullmatch(header.name):
        return None
    for names in ((f"DARKREF_{header.name}", f"WHITEREF_{header.name}"), ("darkReference.hdr", "whiteReference.hdr")):
        if _beside(header, list(names)):
            dark, white = ((_beside(header, [name]) or [header.with_name(name)])[0] for name in names)
            return dark, white
    return None


def _beside(path: Path, names: list[str]) -> list[Path]:
    """Those that exist, in any letter case, as Windows would find them."""
    files = {file.name.lower(): file for file in path.parent.iterdir()}
    found = (path.with_name(name) if path.with_name(name).is_file() else files.get(name.lower()) for name in names)
    return [file for file in found if file and file.is_file()]
