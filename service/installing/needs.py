"""Which processes run on a host, and what each may reach outside its sandbox."""

from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

from sortline.calibrations.errors import InputError

from ..linefile.actuators import ActuatorPluginKeys, ModbusKeys
from ..linefile.line import Line
from ..linefile.sensors import GigeKeys, LiveKeys, OceanKeys, SensorPluginKeys

USB = ("char-usb_device",)
USB_AND_SERIAL = (*USB, "char-ttyUSB", "char-ttyACM", "char-ttyS")


class Needs(NamedTuple):
    addresses: list[str] | None  # None for any
    devices: tuple[str, ...]
    netlink: bool  # libusb finds devices by it, and Aravis and libzmq network interfaces. libzmq aborts without it


def all_processes(line: Line) -> list[str]:
    drivers = [f"driver.{name}" for name, keys in line.sensors.items() if keys.kind != "external"]
    return ["sink", "console", *["belt"] * line.simulated, *drivers, *(f"worker.{name}" for name in line.sensors)]


def host_of(line: Line, process: str) -> str | None:
    return line.host_of("sink" if process == "belt" else process)


def processes_on(line: Line, host: str | None) -> list[str]:
    hosts = {process: host_of(line, process) for process in all_processes(line)}
    if host is None and len(set(hosts.values())) == 1:
        return list(hosts)
    if found := [process for process, its_host in hosts.items() if its_host == host]:
        return found
    if not hosts["sink"]:
        raise InputError(f"{line.path}: this line runs on one host. Leave out --host")
    known = ", ".join(sorted(set(filter(None, hosts.values()))))
    raise InputError(f"{line.path}: this line is spread over hosts. Give this one's address with --host: {known}")


def needs_of(line: Line, process: str) -> Needs:
    role, _, sensor = process.partition(".")
    # On a network, clients with a key may come from anywhere. So may Prometheus.
    peers, listens = list[str](), [line.network.metrics_host, host_of(line, process) or "localhost"]
    devices: tuple[str, ...] = ()
    foreign = camera = False  # a plug-in or a user's command may need anything
    if role == "sink":
        peers += [keys.host for keys in line.actuators.values() if isinstance(keys, ModbusKeys)]
        foreign = any(isinstance(keys, ActuatorPluginKeys) for keys in line.actuators.values())
    if publishes := role in ("sink", "console", "belt") and (line.network.publish or "").startswith("tcp"):
        listens.append(urlsplit(line.network.publish or "").hostname or "*")
    if role == "console":
        listens.append(line.console.address)
    if role == "driver" and isinstance(keys := line.sensors[sensor], LiveKeys) and not line.simulated:
        presenters = keys.references.dark, keys.references.white
        foreign = isinstance(keys, SensorPluginKeys) or any(each and each.command for each in presenters)
        camera = isinstance(keys, GigeKeys)
        if isinstance(keys, GigeKeys | OceanKeys):
            peers += [str(keys.address)] if keys.address else []
            devices = () if keys.address else USB
    devices = USB_AND_SERIAL if foreign else devices
    anywhere = foreign or not all(map(_is_loopback, listens)) or not all(map(_is_address, peers))
    addresses = ["localhost", *sorted({peer for peer in peers if not _is_loopback(peer)})]
    return Needs(
        None if anywhere else addresses, devices, bool(camera or devices or publishes or host_of(line, process))
    )


def _is_address(host: str) -> bool:
    """A name may come to stand for another address."""
    try:
        return host == "localhost" or "%" not in str(ip_address(host))
    except ValueError:
        return False


def _is_loopback(host: str) -> bool:
    return host == "localhost" or (_is_address(host) and ip_address(host).is_loopback)
