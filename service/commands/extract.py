from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sortline.calibrations.errors import InputError

if TYPE_CHECKING:
    from sortline.calibrations.imaging.segmenter import Objects
    from sortline.drivers.envi import Cube

    from ..linefile.sensors import SegmentingKeys

_MARKS = {
    "double": "touching, and could not be split",
    "cut": "cut by the edge of the scan, or too long for one object",
    "saturated": "saturated in most pixels",
}


def _number(metavar: str, about: str) -> Any:
    return typer.Option(metavar=metavar, help=about)


def extract(
    cube_files: Annotated[list[Path], typer.Argument(metavar="CUBE.hdr...", help="ENVI cubes from one camera.")],
    dark: Annotated[Path | None, typer.Option(metavar="FILE", help="By default, found beside each cube.")] = None,
    white: Annotated[Path | None, typer.Option(metavar="FILE", help="By default, found beside each cube.")] = None,
    picture: Annotated[Path | None, typer.Option(metavar="FILE.png", help="Draw the objects, numbered.")] = None,
    band: Annotated[float | None, _number("NM", "Tell objects from the belt by this band.")] = None,
    over: Annotated[float | None, _number("NM", "Divide that band by this one.")] = None,
    above: Annotated[float | None, _number("X", "Objects are where it is above this.")] = None,
    below: Annotated[float | None, _number("X", "Objects are where it is below this.")] = None,
    area_px: Annotated[float | None, _number("N", "The area of a usual object.")] = None,
    dust_px: Annotated[int | None, _number("N", "Anything smaller is ignored.")] = None,
    trim_px: Annotated[int, _number("N", "Leave this much of each object's edge out of its spectrum.")] = 0,
) -> None:
    """Print CSV with each object's place, area and mean spectrum. What no option gives is learned from each cube."""
    import sys

    import numpy as np

    from sortline.calibrations.axis import Axis
    from sortline.calibrations.imaging.segmenter import Objects
    from sortline.calibrations.tables.write import band_names, write_csv
    from sortline.drivers.envi import open_cube

    keys = _keys(band=band, over=over, above=above, below=below, area_px=area_px, dust_px=dust_px, trim_px=trim_px)
    if picture and (picture.suffix.lower() != ".png" or not picture.parent.is_dir()):
        raise InputError(f"{picture}: give --picture a name that ends in .png, in a folder that exists")
    several, found, first = len(cube_files) > 1, list[Objects](), None
    for number, path in enumerate(cube_files, 1):
        cube = open_cube(path, dark, white)
        first = first or cube.descriptor
        if (cube.descriptor.axis, cube.descriptor.signal) != (first.axis, first.signal):
            raise InputError(
                f"{path}: its bands differ from those of {cube_files[0]}, or only one of the two has references. "
                "Extract them into separate tables"
            )
        own_picture = picture.with_stem(f"{picture.stem}-{number}") if picture and several else picture
        try:
            found.append(_objects(path, cube, keys, own_picture, 1 + sum(len(each.rows) for each in found)))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    assert first is not None
    rows, spectra = Objects.joined(found)
    columns: dict[str, Any] = {"line": rows["line"].round(1), "pixel": rows["pixel"].round(1), "area": rows["area"]}
    if several:
        columns["cube"] = np.repeat(list(map(str, cube_files)), [len(each.rows) for each in found])
    write_csv(columns | dict(zip(band_names(Axis(first.axis, first.axis_unit)), spectra.T, strict=True)), sys.stdout)
    if first.references is not None:
        typer.echo("The spectra are reflectance: calibrate with --signal reflectance.", err=True)


def _keys(**options: float | None) -> "SegmentingKeys":
    from pydantic import ValidationError

    from ..linefile.sensors import SegmentingKeys

    try:
        return SegmentingKeys.model_validate(options)
    except ValidationError as error:
        problem = error.errors()[0]
        place = "".join(f"--{name}: ".replace("_", "-") for name in problem["loc"])
        raise InputError(place + problem["msg"].removeprefix("Value error, ")) from None


def _objects(path: Path, cube: "Cube", keys: "SegmentingKeys", picture: Path | None, first_number: int) -> "Objects":
    from sortline.calibrations.imaging.picture import numbered_picture
    from sortline.calibrations.status import Status

    from .. import extraction
    from ..devices.samples import correction_of

    objects, settings = extraction.extract(cube, keys)
    rows, notes = objects.rows, list(cube.notes)
    if not len(rows):
        raise InputError("no objects were found in it. Change the threshold or the sizes, or let them be learned")
    notes.append(
        f"{path}: objects {first_number} to {first_number + len(rows) - 1}, of about {settings.usual_area:.0f} pixels. "
        f"Specks under {settings.least_area} are ignored"
    )
    for status, meaning in _MARKS.items():
        if (numbers := first_number + (rows["status"] == Status[status.upper()]).nonzero()[0]).size:
            notes.append(f"  {meaning}, so give no lab value to: {', '.join(map(str, numbers))}")
    if picture:
        correction = correction_of(cube.descriptor)
        try:
            numbered_picture(cube.blocks(), cube.line_count, correction, settings, rows, first_number).save(picture)
        except OSError as error:
            raise InputError(f"cannot write {picture}: {error.strerror}") from None
        notes.append(f"  drawn in {picture}")
    typer.echo("\n".join(notes), err=True)
    return objects
