"""The simulated belt: it feeds the drivers, takes the sink's pulses, and alone knows where each item lands."""

import json
import time
from typing import Any

from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from sortline.calibrations.errors import InputError
from sortline.drivers.actuator import NEVER_NS
from sortline.drivers.replay import Feed
from sortline.drivers.simulator.faces import ActuatorFace, SensorFace
from sortline.drivers.simulator.plc import SoftPlc, serve

from ..client import Client
from ..control import Control, Reply
from ..linefile.actuators import SoftPlcKeys
from ..linefile.line import Line
from ..sockets import publish_endpoint, socket_path
from ..stages.plant import Plant
from .process import Process

CHORES_NS = 10_000_000
SETTLE_EVERY_NS = 200_000_000
START_DELAY_NS = 50_000_000


def run(line: Line) -> None:
    """Prints the score once: when a finite feed has left the belt, or else when told to stop."""
    if not line.simulated:
        raise InputError(f'{line.path}: there is no belt to simulate, as no actuator has kind = "simulator"')
    with Process(line, "belt") as process, Client(publish_endpoint(line), ["grades", "outcomes"]) as client:
        plant = Plant(line, time.monotonic_ns)
        sensors = {
            name: SensorFace(socket_path(line, f"belt.sensor.{name}"), cargo.descriptor(time.monotonic_ns()))
            for name, cargo in plant.cargoes.items()
        }
        actuators = [_actuator_face(line, plant, name) for name in line.actuators]
        process.registry.register(landed := _Landed(plant.score.summary()))
        control = Control(line, "belt", {"health": lambda request: _health(plant)})
        process.ready()
        feeds: dict[str, Feed] = {}
        chores_ns = settle_ns = 0
        while process.running:
            due = {name: due_ns for name, feed in feeds.items() if (due_ns := feed.next_ns()) is not None}
            time.sleep(max(0, min([chores_ns, *due.values()]) - time.monotonic_ns()) / 1e9)
            now_ns = time.monotonic_ns()
            for name, due_ns in due.items():
                if due_ns <= now_ns:
                    sensors[name].offer(feeds[name].descriptor, feeds[name].take(now_ns))
            if now_ns < chores_ns:
                continue
            chores_ns = now_ns + CHORES_NS
            for actuator in actuators:
                actuator.poll()
            control.answer()
            while client.wait(0):
                if block := client.receive(0):
                    plant.hear(block.rows, decided=block.topic == "grades")
            # As a PLC would, it starts the feed only once the line says that it is healthy.
            if (
                not feeds
                and client.health
                and all(module.health.on_throughout(now_ns, now_ns) for module in plant.modules.values())
            ):
                feeds = plant.start(now_ns + START_DELAY_NS)
            elif feeds and now_ns >= settle_ns:
                settle_ns = now_ns + SETTLE_EVERY_NS
                plant.score.settle(now_ns)
                landed.summary = plant.score.summary()
                if not due and not plant.score.in_flight:
                    settle_ns = NEVER_NS
                    print(json.dumps(landed.summary), flush=True)
        if settle_ns != NEVER_NS:
            print(json.dumps(landed.summary))


def _health(plant: Plant) -> Reply:
    """The health output as the plant sees it."""
    states = [module.health.state(time.monotonic_ns()) for module in plant.modules.values()]
    off_ns = [since_ns for on, since_ns in states if not on]
    since_ns = min(off_ns) if off_ns else max(since_ns for _, since_ns in states)
    return {"healthy": not off_ns, "since_ns": since_ns, "oldest_item_ns": plant.score.oldest_ns}


def _actuator_face(line: Line, plant: Plant, name: str) -> ActuatorFace | SoftPlc:
    keys = line.actuators[name]
    if not isinstance(keys, SoftPlcKeys):
        return ActuatorFace(socket_path(line, f"belt.actuator.{name}"), plant.modules[name])
    try:
        serve(plant.plcs[name], keys.port, keys.host)
    except OSError as error:
        raise InputError(f"{line.path}: actuators.{name}.port: {error}. Choose another") from error
    return plant.plcs[name]


class _Landed(Collector):
    def __init__(self, summary: dict[str, Any]) -> None:
        self.summary = summary

    def collect(self) -> list[CounterMetricFamily]:
        family = CounterMetricFamily("sortline_belt_items", "Simulated items by how they landed.", labels=["landed"])
        for name in "as_graded", "defaulted", "escaped", "wrong_outlet", "unaccounted":
            count = self.summary[name]
            family.add_metric([name], sum(count.values()) if isinstance(count, dict) else count)
        return [family]
