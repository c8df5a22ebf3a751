"""What can be wrong with a line that is spread over hosts."""

import re
from collections.abc import Iterator

from .line import Line


def network_problems(line: Line) -> Iterator[str]:
    network = line.network
    if not re.fullmatch(r"ipc://.*|tcp://127(\.\d+){3}:\d+", network.publish or "ipc://"):
        yield (
            f"network.publish: {network.publish} is not encrypted, so it must be ipc:// or tcp://127.0.0.1:PORT. "
            "For clients on other hosts, set network.host and network.keys instead"
        )
    if not network.host:
        if network.keys or network.console_host or any(line.host_of(f"worker.{name}") for name in line.sensors):
            yield "network: the key host is missing. Give the address of the sink's host"
        return
    if not network.keys:
        yield 'network: traffic between hosts must be encrypted. Set keys = "keys", and run `sortline keys`'
    if network.publish:
        yield "network.publish: with network.host, the sink publishes on network.port. Remove this key"
    for name in line.sensors:
        if line.is_far(name) and line.belt.tracking not in ("encoder", "cup"):
            yield (
                f"sensors.{name}.driver_host: its stamps are not on the sink's clock, so time cannot place its items. "
                'Set belt.tracking to "encoder" or "cup", or run its driver on the host of the sink'
            )
