"""A whole simulated line in one process and on simulated time: the real stages, without their sockets and clocks."""

from collections import Counter

from sortline.drivers.actuator import OUTCOME_NAMES
from sortline.drivers.timed import TimedActuator
from sortline.service import wire
from sortline.service.devices.actuators import plc_actuator
from sortline.service.stages.plant import Plant
from sortline.service.stages.sink import Sink
from sortline.service.stages.tracking import tracker_for
from sortline.service.stages.worker import Worker

TICK_NS = 10_000_000


class Wire:
    """Connects an actuator straight to a simulated output module."""

    def __init__(self, module, clock_ns):
        self.module, self.clock_ns = module, clock_ns

    def reset(self):
        self.module.reset(self.clock_ns())

    def switch(self, commands):
        self.module.switch(self.clock_ns(), commands)

    def beat(self, healthy):
        self.module.beat(self.clock_ns(), healthy)

    def close(self):
        pass


def simulated_actuators(line, plant, tracker, clock_ns, cable=lambda plc: plc):
    return {
        name: plc_actuator(line, name, cable(plant.plcs[name]), tracker.add_reading, clock_ns)
        if name in plant.plcs
        else TimedActuator([*line.gates_of(name).values()], Wire(module, clock_ns), clock_ns)
        for name, module in plant.modules.items()
    }


class SimulatedLine:
    """`meddle(scans, now_ns)` may change or lose a block. The sink does nothing while `sink_frozen(now_ns)`.

    `cable(plc)` gives what the sink talks to in a soft PLC's place.
    """

    def __init__(
        self, line, meddle=lambda scans, now_ns: scans, sink_frozen=lambda now_ns: False, cable=lambda plc: plc
    ):
        self.now_ns, self.meddle, self.sink_frozen = 10**12, meddle, sink_frozen
        self.plant, tracker = Plant(line, self.clock_ns), tracker_for(line, "simulated")
        self.workers = {name: Worker(line, name) for name in line.sensors}
        self.actuators = simulated_actuators(line, self.plant, tracker, self.clock_ns, cable)
        self.sink = Sink(line, self.actuators, tracker, "simulated")
        self.lost_neighbours = 0
        self.outcomes, self._queued, self._described = Counter(), [], {}

    def clock_ns(self):
        return self.now_ns

    def run(self):
        feeds, tick_ns, ticks = self.plant.start(self.now_ns + 80 * TICK_NS), self.now_ns, 0
        while True:
            due = [due_ns for feed in feeds.values() if (due_ns := feed.next_ns()) is not None]
            if not due and not self.plant.score.in_flight:
                return self.plant.score.summary()
            frozen = self.sink_frozen(self.now_ns)
            self.now_ns = max(self.now_ns, min(tick_ns, *due, tick_ns if frozen else self.sink.due_ns))
            ticked = self.now_ns >= tick_ns
            for name, feed in feeds.items():
                self._feed(name, feed, ticked)
            if not self.sink_frozen(self.now_ns):
                self._run_sink(ticked)
            if ticked:
                tick_ns, ticks = tick_ns + TICK_NS, ticks + 1
                if ticks % 20 == 0:
                    for plc in self.plant.plcs.values():
                        plc.poll()
                    self.plant.score.settle(self.now_ns)

    def _feed(self, name, feed, ticked):
        worker, graded = self.workers[name], []
        if self._described.get(name) is not feed.descriptor:
            self._described[name] = feed.descriptor
            graded.extend(worker.describe(feed.descriptor, same_run=True))
        if (feed.next_ns() or self.now_ns + 1) <= self.now_ns and (
            scans := self.meddle(feed.take(self.now_ns), self.now_ns)
        ):
            graded.extend(worker.push(*scans, self.now_ns))
        if ticked:
            graded.extend(worker.flush(self.now_ns))
        header = {"sensor": name, "clock": "simulated", "legend": worker.plan.legend}
        header["reading"] = worker.reading and [0, *worker.reading, "simulated"]
        if ticked:
            state = {"problem": worker.problem(self.now_ns), "ended": False} | worker.progress()
            self.sink.heartbeat(header | state, self.now_ns)
        self._queued += [wire.Message(wire.GRADES, header, *block) for block in graded]

    def _run_sink(self, ticked):
        for block in self._queued:
            self.sink.accept(block, self.now_ns)
            self.plant.hear(block.rows, decided=True)
        self._queued.clear()
        if ticked:
            self.sink.review_health(self.now_ns)
        self.sink.step(self.now_ns)
        self.lost_neighbours += self.sink.take_lost_neighbours(self.now_ns) if ticked else 0
        for block in self.sink.settled() if ticked else ():
            self.plant.hear(block.rows, decided=False)
            self.outcomes.update(OUTCOME_NAMES[outcome] for outcome in block.rows["outcome"].tolist())
