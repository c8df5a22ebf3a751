"""One connection to a spectrometer. It uses no discovery, which would send multicast packets."""

import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import usb.core
from numpy.typing import NDArray
from seabreeze.pyseabreeze.devices import SeaBreezeDevice
from seabreeze.pyseabreeze.transport import IPv4Transport, USBTransport, USBTransportDeviceInUse, USBTransportError
from seabreeze.spectrometers import SeaBreezeError

from ..errors import SetupError
from ..sensor import Descriptor
from .handles import TcpHandle, UsbHandle, Waiting
from .settings import OceanSettings


@contextmanager
def connect(settings: OceanSettings, waiting: Waiting) -> Iterator["Link"]:
    with ExitStack() as stack:
        try:
            yield Link(_open(settings, waiting, stack), settings)
        except SetupError:
            raise
        except (SeaBreezeError, USBTransportError, struct.error, ValueError, AssertionError) as error:
            raise OSError(f"its answer was damaged: {error}") from error  # seabreeze raises all of these for one


def _open(settings: OceanSettings, waiting: Waiting, stack: ExitStack) -> Any:
    handles: list[TcpHandle | UsbHandle] = []
    if settings.address:
        IPv4Transport.devices_ip_port[str(settings.address), settings.port] = settings.model
        handles.append(TcpHandle(str(settings.address), settings.port, waiting))
    else:
        try:
            found = list(usb.core.find(find_all=True))
        except usb.core.NoBackendError:
            raise SetupError("libusb is missing, or there is no USB bus: apt install libusb-1.0-0") from None
        handles += [
            UsbHandle(d, waiting) for d in found if (d.idVendor, d.idProduct) in USBTransport.vendor_product_ids
        ]
        if len(handles) > 1 and not settings.serial:
            raise SetupError(f"{len(handles)} spectrometers are plugged in: choose one with `serial`")
    others = []
    for handle in handles:
        stack.callback(handle.close)
        device = SeaBreezeDevice(handle)
        try:
            device.open()
        except USBTransportDeviceInUse:
            others.append("one that another program holds")
        except (USBTransportError, usb.core.USBError) as error:
            others.append(f"one that does not open ({error}; `seabreeze_os_setup` installs the udev rules)")
        else:
            if settings.serial in (None, device.serial_number):
                if isinstance(handle, UsbHandle):
                    handle.ours = True
                return device
            others.append(device.serial_number)
        handle.close()
    raise OSError("it is not plugged in" + (f". Found {', '.join(others)}" if others else ""))


class Link:
    def __init__(self, device: Any, settings: OceanSettings) -> None:
        self.fingerprint = f"{device.model} {device.serial_number}"
        self._device = device  # its features hold it only weakly
        self._model, self._settings, self._feature = device.model, settings, device.f.spectrometer
        send = self._feature.protocol.send

        def checked_send(*arguments: Any, **options: Any) -> int:
            if sent := send(*arguments, **options):
                return int(sent)
            raise SetupError("it refused exposure_ms or trigger_mode: see its manual")  # seabreeze would say nothing

        self._feature.protocol.send = checked_send

    def set_up(self, triggered: bool) -> Descriptor:
        settings, feature = self._settings, self._feature
        exposure_us, step_us = round(1e3 * settings.exposure_ms), feature._integration_time_base
        least_us, most_us = feature.get_integration_time_micros_limits()
        if not least_us <= exposure_us < most_us or exposure_us % step_us:
            raise SetupError(
                f"exposure_ms is {settings.exposure_ms:g}, and the {self._model} takes {least_us / 1e3:g}"
                f" to under {most_us / 1e3:,.0f} in steps of {step_us / 1e3:g}"
            )
        if settings.trigger_mode not in (modes := sorted(map(int, feature._trigger_modes))):
            raise SetupError(f"trigger_mode is {settings.trigger_mode}, and the {self._model} takes one of {modes}")
        # Stale scans are drawn off without the trigger, so that no fruit is spent on them.
        feature.set_trigger_mode(0)
        feature.set_integration_time_micros(exposure_us)
        for _ in range(settings.stale_scans):
            self.scan()
        descriptor = Descriptor(
            axis=tuple(feature.get_wavelengths().tolist()),
            axis_unit="nm",
            signal="counts",
            live=True,
            scans_per_item=settings.scans_per_item,
            exposure_ms=exposure_us / 1e3,
            saturation=feature.get_maximum_intensity(),
        )
        if triggered:
            feature.set_trigger_mode(settings.trigger_mode)
        return descriptor

    def scan(self) -> NDArray[np.float32]:
        """(1, bands)"""
        return np.array(self._feature.get_intensities(), np.float32, ndmin=2)
