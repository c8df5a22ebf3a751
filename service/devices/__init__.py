"""Makes the sensors and actuators that a line file names."""

from importlib.metadata import entry_points
from typing import Any

from sortline.calibrations.errors import InputError

from ..linefile.line import Line


def plugin(line: Line, table: str, name: str, plugin_name: str) -> Any:
    """What an installed package offers under the entry point group `sortline.sensors` or `sortline.actuators`."""
    offered = entry_points(group=f"sortline.{table}")
    if plugin_name not in offered.names:
        installed = ", ".join(sorted(offered.names)) or "none"
        raise InputError(
            f"{line.path}: {table}.{name}.plugin: install {plugin_name!r}. Those installed are: {installed}"
        )
    return offered[plugin_name].load()
