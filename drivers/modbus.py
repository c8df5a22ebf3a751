"""Modbus TCP through pymodbus: a link on which nothing is ever sent twice, and coils as outputs."""

import logging
from collections.abc import Callable, Sequence
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pymodbus.client import ModbusTcpClient
from pymodbus.exceptions import ModbusException
from pymodbus.pdu import ModbusPdu, PDUexception

from .actuator import ON

MAX_COILS_A_WRITE = 1968

logging.getLogger("pymodbus").setLevel(logging.CRITICAL)  # each failure is raised, and logged once by the sink


class ModbusLink:
    def __init__(self, host: str, port: int, device_id: int, timeout_s: float) -> None:
        self._name, self._device_id = f"Modbus device {host}:{port}", device_id
        # With retries, a slow reply has the device carry out one write several times.
        self._client = ModbusTcpClient(host, port=port, timeout=timeout_s, retries=0)

    def write_coils(self, levels: dict[int, bool]) -> None:
        """One request for each run of adjacent coils. Those between may belong to someone else."""
        for _, run in groupby(
            enumerate(sorted(levels)), lambda pair: (pair[1] - pair[0], pair[0] // MAX_COILS_A_WRITE)
        ):
            coils = [coil for _, coil in run]
            self._ask(self._client.write_coils, coils[0], [levels[coil] for coil in coils])

    def write_registers(self, address: int, values: list[int]) -> None:
        self._ask(self._client.write_registers, address, values)

    def read_registers(self, address: int, count: int) -> list[int]:
        values: list[int] = self._ask(self._client.read_holding_registers, address, count=count).registers
        if len(values) != count:
            raise OSError(f"{self._name} gave {len(values)} registers for {count}")
        return values

    def close(self) -> None:
        self._client.close()

    def _ask(self, request: Callable[..., ModbusPdu], address: int, *values: Any, **options: Any) -> Any:
        try:
            reply = request(address, *values, device_id=self._device_id, **options)
        except (ModbusException, OSError) as error:
            self.close()  # or a late reply would be taken for the next request's
            raise ConnectionError(f"{self._name} does not answer: check its power, cable and address") from error
        if isinstance(reply, PDUexception):
            raise OSError(f"{self._name} refuses address {address} with exception {reply.exception_code}")
        return reply


class ModbusCoils:
    """`coils` holds the address of each output."""

    def __init__(self, link: ModbusLink, coils: Sequence[int], health_coil: int, heartbeat_coil: int) -> None:
        self._link, self._coils, self._health_coil, self._heartbeat_coil = link, coils, health_coil, heartbeat_coil
        self._heartbeat, self._levels = False, dict.fromkeys(coils, False)

    def reset(self) -> None:
        self._levels = dict.fromkeys(self._coils, False)
        self._link.write_coils(dict.fromkeys([*self._coils, self._health_coil, self._heartbeat_coil], False))

    def switch(self, commands: NDArray[np.uint8]) -> None:
        """Its own coils between two changes are written as they are, so that the changes share one request."""
        changes = {self._coils[at]: bool(commands[at] == ON) for at in np.flatnonzero(commands).tolist()}
        self._levels |= changes
        for first, last in pairwise(sorted(changes)):
            if all(coil in self._levels for coil in range(first, last)):
                changes |= {coil: self._levels[coil] for coil in range(first, last)}
        self._link.write_coils(changes)

    def beat(self, healthy: bool) -> None:
        self._heartbeat = not self._heartbeat
        self._link.write_coils({self._health_coil: healthy, self._heartbeat_coil: self._heartbeat})

    def close(self) -> None:
        self._link.close()
