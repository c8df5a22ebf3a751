"""Switches a line's outputs off after its sink has died. It imports no numba, so that it is quick."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from sortline.calibrations.errors import InputError

from .devices import plugin
from .devices.actuators import modbus_link, outputs_of, plc_actuator
from .folders import run_dir, try_lock
from .linefile.actuators import ActuatorPluginKeys, PlcKeys, SoftPlcKeys
from .linefile.line import Line

ATTEMPTS = 3  # off may safely be said twice


def switch_off(line: Line) -> None:
    if not (lock := try_lock(run_dir(line) / "sink.lock")):
        raise InputError(f"{line.path}: its sink is running, and owns the outputs. Stopping it switches them off")
    with lock, ThreadPoolExecutor(len(line.actuators)) as threads:  # a dead device holds up no other
        problems = list(filter(None, threads.map(lambda name: _problem(line, name), line.actuators)))
    if problems:
        raise ChildProcessError(f"outputs left to the device's own timer or watchdog: {'; '.join(problems)}")


def _problem(line: Line, name: str) -> str | None:
    for _ in range(ATTEMPTS):
        try:
            _switch_off(line, name)
            return None
        except OSError as error:
            problem = f"actuator {name}: {error}"
    return None if line.actuators[name].kind in ("simulator", "soft-plc") else problem  # they stop with their belt


def _switch_off(line: Line, name: str) -> None:
    keys = line.actuators[name]
    if isinstance(keys, ActuatorPluginKeys):
        plugin(line, "actuators", name, keys.plugin)(keys.options, [*line.gates_of(name).values()]).close()
    elif isinstance(keys, PlcKeys | SoftPlcKeys):
        plc_actuator(line, name, modbus_link(keys), lambda *reading: None).close()
    else:
        with closing(outputs_of(line, name)) as outputs:
            outputs.reset()
