"""Faults of the simulated plant: a failing lamp, and a PLC or output module that is slow or gone."""

import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortline.drivers.sensor import Descriptor, Scans
from sortline.drivers.simulator.faces import ActuatorFace, SensorFace
from sortline.drivers.simulator.plc import SoftPlc

from .board import Board

SLOW_REPLY_S = 0.06


def spoil_plant(board: Board) -> None:
    offer, poll = SensorFace.offer, ActuatorFace.poll
    read, write = SoftPlc.read_registers, SoftPlc.write_registers

    def dim_offer(self: SensorFace, descriptor: Descriptor, scans: Scans) -> None:
        kind, gone_share = board.fault_of("belt")
        if kind == "lamp":
            scans = Scans(scans.rows, dimmed(descriptor, scans, max(0.0, 1 - 1.25 * gone_share) ** 2))
        offer(self, descriptor, scans)

    def faulty_poll(self: ActuatorFace) -> None:
        if board.fault_of("belt")[0] in ("plc_gone", "plc_slow"):  # a write that times out is a link that is lost
            self.hang_up()
        else:
            poll(self)

    def hold_up(plc: SoftPlc) -> None:
        if board.fault_of("belt")[0] == "plc_slow":
            time.sleep(SLOW_REPLY_S)
        elif board.fault_of("belt")[0] == "plc_gone":
            plc.restart()
            while board.fault_of("belt")[0] == "plc_gone":
                time.sleep(0.005)

    def slow_read(self: SoftPlc, address: int, count: int) -> list[int]:
        hold_up(self)
        return read(self, address, count)

    def slow_write(self: SoftPlc, address: int, values: list[int]) -> None:
        hold_up(self)
        write(self, address, values)

    SensorFace.offer, ActuatorFace.poll = dim_offer, faulty_poll  # type: ignore[method-assign]
    SoftPlc.read_registers, SoftPlc.write_registers = slow_read, slow_write  # type: ignore[method-assign]


def dimmed(descriptor: Descriptor, scans: Scans, level: float) -> NDArray[Any]:
    if descriptor.signal == "absorbance":
        return np.asarray(scans.values - np.float32(np.log10(level) if level else -np.inf))
    dark = 0 if descriptor.references is None else descriptor.references[0]
    dark = dark if descriptor.pixels or np.isscalar(dark) else np.asarray(dark)[scans.rows["lane"]]
    return np.asarray(dark + np.float32(level) * (scans.values - dark), scans.values.dtype)
