"""The calibration file: a zip of JSON, ONNX and plain arrays, which proves itself on every load."""

import hashlib
import io
import json
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from .axis import Axis
from .calibration import Calibration, Checks
from .chain import Chain, Step
from .errors import InputError
from .evidence import Evidence, HeldOut
from .kernels import Op
from .manifest import FORMAT_VERSION, Limits, Manifest, ViewEntry
from .runtime import ONNX_ERRORS
from .view import Guard, View

MAX_UNPACKED_BYTES = 512 << 20
_DAMAGE: tuple[type[Exception], ...] = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),  # from the zip; the last for flags it cannot honour
    *(ValueError, KeyError, TokenError, MemoryError),  # from the JSON and the arrays
    *ONNX_ERRORS,
)


def save(calibration: Calibration, path: str | Path) -> None:
    """Writes the whole file or nothing, and replaces no file but another calibration."""
    path = Path(path)
    refuse_to_overwrite(path)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with zipfile.ZipFile(partial, "w") as archive:
            for name, content in _members(calibration).items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error


def refuse_to_overwrite(path: Path) -> None:
    if path.exists() and path.suffix.lower() != ".cal":
        raise InputError(f"{path}: this exists and is not a .cal file. Choose another name for the calibration")


def load(path: str | Path) -> Calibration:
    try:
        with zipfile.ZipFile(path) as archive:
            calibration = _read(archive)
        calibration.verify(calibration.checks)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from error
    except _NewerFormatError as error:
        raise InputError(f"{path}: {error}") from error
    except _DAMAGE as error:
        raise InputError(
            f"{path}: damaged, or not a calibration: {_cause(error)}. Restore it from a copy, or calibrate again"
        ) from error
    return calibration


def fingerprint(calibration: Calibration) -> str:
    """Names a calibration by its content, whatever its file is called."""
    return hashlib.sha256(b"".join(_members(calibration).values())).hexdigest()[:12]


class _NewerFormatError(Exception):
    pass


def _cause(error: BaseException) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"manifest.json, {'.'.join(map(str, first['loc']))}: {first['msg']}"
    return str(error).strip('."') or type(error).__name__


def _members(calibration: Calibration) -> dict[str, bytes]:
    arrays = {f"checks/{name}": array for name, array in calibration.checks._asdict().items()}
    if evidence := calibration.evidence:
        arrays |= {"evidence/spectra": evidence.spectra, "evidence/distances": evidence.distances}
        arrays |= {f"evidence/trait{at}": np.array(held_out) for at, held_out in enumerate(evidence.held_out)}
    entries = []
    for number, view in enumerate(calibration.views):
        arrays |= {f"view{number}/step{at}": step.array for at, step in enumerate(view.chain.steps)}
        limits = None
        if guard := view.guard:
            arrays |= {f"view{number}/basis": guard.basis, f"view{number}/variances": guard.variances}
            limits = Limits(t2=guard.t2_limit, q=guard.q_limit)
        entries.append(ViewEntry(steps=tuple(step.op.name.lower() for step in view.chain.steps), limits=limits))
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        traits=calibration.traits,
        axis=tuple(calibration.axis.values),
        axis_unit=calibration.axis.unit,
        signal=calibration.signal,
        precision=calibration.precision,
        views=tuple(entries),
        provenance=calibration.provenance,
        evidence=evidence is not None,
    )
    members = {"manifest.json": manifest.model_dump_json(indent=1).encode(), "model.onnx": calibration.model}
    for name, array in arrays.items():
        np.save(buffer := io.BytesIO(), np.ascontiguousarray(array, "<f8"))
        members[f"{name}.npy"] = buffer.getvalue()
    return members


def _read(archive: zipfile.ZipFile) -> Calibration:
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(f"it unpacks to more than {MAX_UNPACKED_BYTES >> 20} MB")

    def array(name: str) -> NDArray[np.float64]:
        found = np.lib.format.read_array(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)
        if found.dtype != "<f8":
            raise InputError(f"{name}.npy holds {found.dtype}, not float64")
        return found

    match document := json.loads(archive.read("manifest.json")):
        case {"format_version": version} if version != FORMAT_VERSION:
            raise _NewerFormatError(
                f"its format is version {version}, and this sortline reads {FORMAT_VERSION}: upgrade it"
            )
    manifest = Manifest.model_validate(document)
    axis = Axis(manifest.axis, manifest.axis_unit)
    views = []
    for number, entry in enumerate(manifest.views):
        steps = [Step(Op[name.upper()], array(f"view{number}/step{at}")) for at, name in enumerate(entry.steps)]
        guard = None
        if limits := entry.limits:
            guard = Guard(array(f"view{number}/basis"), array(f"view{number}/variances"), limits.t2, limits.q)
        views.append(View(Chain(len(axis), steps), guard))
    checks = Checks(*(array(f"checks/{name}") for name in Checks._fields))
    model = archive.read("model.onnx")
    evidence = None
    if manifest.evidence:
        held_out = (HeldOut(*array(f"evidence/trait{at}").reshape(3, -1)) for at in range(len(manifest.traits)))
        evidence = Evidence(array("evidence/spectra"), array("evidence/distances"), tuple(held_out))
        evidence.check(len(axis))
    traits, signal, record = manifest.traits, manifest.signal, manifest.provenance
    return Calibration(traits, axis, signal, manifest.precision, tuple(views), model, checks, record, evidence)
