"""The worker's work: one sensor's scans in, graded items out."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortline.calibrations.errors import InputError
from sortline.calibrations.imaging.settings import Background, Segmenting
from sortline.calibrations.status import Status
from sortline.drivers.actuator import NEVER_NS
from sortline.drivers.sensor import SCAN, Descriptor

from ..devices.samples import correction_of, learn_camera
from ..linefile.line import Line
from ..wire import ITEM
from .camera import CameraAssembler
from .cups import CupAssembler
from .grading import Graded, Grading, Tapped
from .health import HOLD_NS
from .items import Assembler, Items
from .lamp import LampWatch
from .plan import Plan
from .program import Program, fingerprints

SHED_SHARE = 0.5  # of the time to the nearest gate. Shedding any later would leave every item just too late
LEAST_SHED_AGE_MS = 10


class Worker:
    """Times are on the clock of the scans. Pass None where this host does not have that clock."""

    def __init__(self, line: Line, sensor: str, program: Program | None = None) -> None:
        self._line, self._sensor, self._keys = line, sensor, line.sensors[sensor]
        self.plan = Plan(line, program or Program.filed(line, sensor))
        self._learned = learn_camera(line, sensor) if self._keys.camera else None
        nearest_ms = min(line.time_to_decide_ms(sensor, outlet) for outlet in line.outlets)
        self._shed_age_ns = int(1e6 * max(SHED_SHARE * nearest_ms, LEAST_SHED_AGE_MS))
        self._descriptor: Descriptor | None = None
        self._assembler: Assembler | None = None
        self._lamp: LampWatch | None = None
        self._stale_ns, self.shed_ns = NEVER_NS, -NEVER_NS
        self._dim_ns = self._scanned_ns = -NEVER_NS
        self.reading: tuple[int, float] | None = None  # the latest stamp and position, where the camera tracks the belt
        self.gives_spectra = False  # then blocks that have spectra come as Tapped
        self.onlooker: Callable[[NDArray[np.void], NDArray[Any], list[Items], list[Graded]], None] | None = None
        self._warm_up()

    @property
    def grading(self) -> Grading:
        return self.plan.grading

    @property
    def descriptor(self) -> Descriptor | None:
        return self._descriptor

    def prepare(self, program: Program) -> Plan:
        """Raises if the program is not fit to take over. It changes nothing, so another thread may call it."""
        plan, old, descriptor = Plan(self._line, program), self.plan, self._descriptor
        if descriptor:
            plan.bind(descriptor)
        for new, was, grading, unsuitable in (
            (program.calibrations, old.program.calibrations, plan.grading, plan.unsuitable),
            (program.shadow, old.program.shadow, plan.shadow and plan.shadow.grading, plan.shadow_unsuitable),
        ):
            if grading and fingerprints(new) != fingerprints(was):
                if unsuitable or not descriptor:
                    raise InputError(unsuitable or "the sensor is not running, so no calibration can be checked on it")
                if grading.takes_counts != old.grading.takes_counts:
                    raise InputError("between counts and corrected spectra, edit the line file and restart the line")
        return plan

    def use(self, plan: Plan) -> None:
        """From the next item on."""
        if self._descriptor and self._assembler:
            if not plan.descriptor or _but_for_references(plan.descriptor) != _but_for_references(self._descriptor):
                plan.bind(self._descriptor)
            self._assembler.use_bands(plan.bands_read)
        self.plan = plan

    def describe(self, descriptor: Descriptor, same_run: bool = False) -> list[Graded]:
        """Returns the items that the change cut short. Raises if this is not the line file's sensor."""
        old = self._descriptor
        if same_run and old and self._assembler and _but_for_references(old) == _but_for_references(descriptor):
            self._assembler.use_references(descriptor.references)
            cut_short = []
        else:
            assembler = self._assembler_for(descriptor)
            cut_short = self.flush(None)
            self.plan.bind(descriptor)
            assembler.use_bands(self.plan.bands_read)
            self._assembler, self.reading = assembler, None
        taken_ns = None if descriptor.references is None else descriptor.references_ns
        self._stale_ns = NEVER_NS if taken_ns is None else taken_ns + int(1e9 * self._keys.max_reference_age_s)
        self._descriptor, self._lamp = descriptor, self._lamp_watch(descriptor)
        return cut_short

    def push(self, scans: NDArray[np.void], values: NDArray[Any], now_ns: int | None) -> list[Graded]:
        assert self._assembler is not None, "a descriptor comes first"
        if not len(scans):
            return []
        _, latest_ns, position, *_, flags = scans.item(-1)
        self._scanned_ns = latest_ns
        if self._line.belt.tracking == "camera":
            self.reading = latest_ns, position
        if now_ns is not None and now_ns - latest_ns > self._shed_age_ns:
            self.shed_ns = now_ns
            return self._grade(self._assembler.shed(scans, values), Status.TOO_OLD)
        blocks = self._assembler.push(scans, values)
        if self._lamp and not flags:
            self._lamp.look(values[-1], latest_ns)
            self._dim_ns = latest_ns if self._lamp.dim else self._dim_ns
        for rows, _ in blocks if latest_ns > self._stale_ns else ():
            rows["status"][(rows["status"] == Status.OK) & (rows["scanned_ns"] > self._stale_ns)] = (
                Status.STALE_REFERENCE
            )
        graded = self._grade(blocks, None)
        if self.onlooker:
            self.onlooker(scans, values, blocks, graded)
        return graded

    def flush(self, now_ns: int | None) -> list[Graded]:
        """Gives up on items whose remaining scans are overdue, or with None on all unfinished ones."""
        if self._assembler is None or (now_ns and self._keys.camera and self._line.belt.tracking != "time"):
            return []  # an encoder gives no lines while the belt stands
        before_ns = NEVER_NS if now_ns is None else now_ns - self._shed_age_ns - int(1e6 * self._keys.scan_interval_ms)
        return self._grade(self._assembler.flush(before_ns), Status.GAP)

    def problem(self, now_ns: int | None) -> str:
        if self._descriptor is None:
            return "the driver has not described its sensor"
        if now_ns is not None and now_ns > self._stale_ns:
            return "the dark and white references are too old: take them again"
        if now_ns is not None and now_ns - self.shed_ns < HOLD_NS:
            return "its scans arrive too late to grade"
        if now_ns is not None and now_ns - self._dim_ns < HOLD_NS:
            return "the lamp is failing, so seeds may pass unseen"
        return self.plan.unsuitable

    def progress(self) -> dict[str, Any]:
        """For its heartbeat."""
        return {"rules": self.plan.legend["rules"], "scanned_ns": self._scanned_ns}

    def take_empty_cups(self) -> int:
        return self._assembler.take_empty_cups() if self._assembler else 0

    def _grade(self, blocks: list[Items], refusal: Status | None) -> list[Graded]:
        graded = [self.plan.grade(rows, spectra, refusal) for rows, spectra in blocks if len(rows)]
        if self.gives_spectra:
            for at, spectra in enumerate([spectra for rows, spectra in blocks if len(rows)]):
                if spectra is not None:
                    graded[at] = tapped = Tapped(*graded[at])
                    tapped.spectra = spectra
        return graded

    def _assembler_for(self, descriptor: Descriptor) -> Assembler:
        keys, lane, raw = self._keys, self._line.lanes[self._sensor].start, self.grading.takes_counts
        bands_read = slice(0, len(descriptor.axis))
        if problem := keys.mismatch(descriptor):
            raise InputError(problem)
        if keys.camera and self._learned:
            return CameraAssembler(descriptor, keys.camera, self._learned.for_camera(descriptor), lane, bands_read, raw)
        return CupAssembler(descriptor, keys, lane, bands_read, raw)

    def _lamp_watch(self, descriptor: Descriptor) -> LampWatch | None:
        camera, learned = self._keys.camera, self._learned
        if camera and learned and (least_level := camera.dim_below * learned.belt_level):
            return LampWatch(correction_of(descriptor), least_level)
        return None

    def _warm_up(self) -> None:
        """Compiles every kernel, so that the first item is not the one that waits. Loading did the calibrations'."""
        descriptor = Descriptor(axis=(1, 2, 3), axis_unit="nm", signal=None, live=False, pixels=4)
        if self._keys.camera:
            settings = Segmenting(Background((0,), (1.0,), 0.0))
            CameraAssembler(descriptor, self._keys.camera, settings, 1, slice(0, 3), raw=False).warm_up()
        else:
            assembler = CupAssembler(descriptor, self._keys, 1, slice(0, 3), raw=False)
            assembler.push(np.zeros(1, SCAN), np.zeros((1, 3), np.float32))
            assembler.flush(0)
        self.grading.refuse(np.zeros(1, ITEM), Status.GAP)


def _but_for_references(descriptor: Descriptor) -> tuple[object, ...]:
    return descriptor.model_dump(exclude={"references_ns"}), descriptor.references is None
