"""Spectrometers for seabreeze's real code to talk to. They follow its source, so they are not independent of it.

A driver process reaches a `FakeHdx` with `address = "127.0.0.1"` and its `port`.
"""

import socket
import struct
import threading
import time
from array import array
from collections import deque
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import usb.backend
import usb.core

STALE = 7  # every count of the first two scans after a change of integration time


class Optics:
    """Running free, it sees `view`. On a trigger, it sees what `trigger` was given. Spectra span `range_nm` evenly."""

    def __init__(self, pixels, view, range_nm, serial):
        self.view, self.serial, self.wavelengths_nm = view, serial, np.linspace(*range_nm, pixels)
        self.exposure_us, self.trigger_mode, self.silent = 10_000, 0, False
        self._terms = range_nm[0], (range_nm[1] - range_nm[0]) / (pixels - 1), 0, 0
        self._triggers, self._stale = deque(), 0

    def trigger(self, *spectra):
        """A scan of each, one straight after another."""
        self._triggers.extend(spectra)

    def _expose(self, exposure_us):
        self.exposure_us, self._stale = exposure_us, 2

    def _scan(self):
        """None until a trigger comes."""
        if self.silent or (self.trigger_mode and not self._triggers):
            time.sleep(0.001)
            return None
        time.sleep(self.exposure_us / 1e6)
        counts = np.atleast_1d(self._triggers.popleft() if self.trigger_mode else self.view)
        if self._stale:
            counts, self._stale = [STALE], self._stale - 1
        at = np.linspace(0, len(counts) - 1, len(self.wavelengths_nm))
        return np.interp(at, np.arange(len(counts)), counts).round().clip(0, 65_535).astype("<u2")


class FakeHdx(Optics):
    """The Ocean binary protocol over loopback TCP. Its edge trigger is mode 1, and it refuses mode 3."""

    HEADER = struct.Struct("<HHHHLL6sBB16sL")

    def __init__(self, view=1000, range_nm=(650, 1100), serial="HDX001"):
        super().__init__(2068, view, range_nm, serial)
        self.port = 0

    def __enter__(self):
        self._listener = socket.create_server(("127.0.0.1", self.port))
        self._listener.settimeout(0.02)
        self.port, self._link, self._on = self._listener.getsockname()[1], None, True
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        """Switches it off. It can be entered again."""
        self._on = False
        with suppress(OSError, AttributeError):
            self._link.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._listener.close()

    def _serve(self):
        while self._on:
            with suppress(OSError), self._listener.accept()[0] as self._link:
                while self._on and len(request := self._link.recv(64, socket.MSG_WAITALL)) == 64:
                    fields = self.HEADER.unpack(request[:44])
                    data = self._answer(fields[4], fields[9][: fields[8]])
                    flags, error, data = (9, 6, b"") if data is None else (3, 0, data)
                    short, long = (data, b"") if len(data) <= 16 else (b"", data)
                    head = 0xC0C1, 0x1100, flags, error, fields[4], 0, b"", 0, len(short), short, len(long) + 20
                    self._link.sendall(self.HEADER.pack(*head) + long + request[44:])

    def _answer(self, message, data):
        match message:
            case 0x100:
                return self.serial.encode()
            case 0x101:
                return bytes([len(self.serial)])
            case 0x180100:
                return b"\4"
            case 0x180101:
                return struct.pack("<f", self._terms[data[0]])
            case 0x110010:
                self._expose(*struct.unpack("<L", data))
                return b""
            case 0x110110 if data[0] != 3:
                self.trigger_mode = data[0]
                return b""
            case 0x101000:
                while (counts := self._scan()) is None:
                    with suppress(BlockingIOError):
                        if not self._link.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT):
                            raise ConnectionResetError
                return counts.tobytes()


class FakeNirquest(Optics):
    """A NIRQuest512, for a `UsbBus`. Its edge trigger is mode 3."""

    def __init__(self, view=1000, range_nm=(900, 1700), serial="NQ001"):
        super().__init__(512, view, range_nm, serial)
        self.plugged_in, self.held_by_another, self.resets = True, False, 0
        self._answers, self._requests, self._spectrum = deque(), 0, b""

    def write(self, data):
        if data[0] == 0x02:
            self._expose(1000 * struct.unpack("<I", data[1:])[0])
        elif data[0] == 0x05:
            text = self.serial if data[1] == 0 else f"{self._terms[data[1] - 1]:.8g}" if data[1] <= 4 else ""
            self._answers.append(data + text.encode().ljust(15, b"\0"))
        elif data[0] == 0x09:
            self._requests += 1
            assert self._requests == 1, "a second request came while the first waited"
        elif data[0] == 0x0A:
            self.trigger_mode = data[1]

    def read(self, endpoint):
        """One packet, as when a timeout cuts a transfer in two."""
        if endpoint == 0x81:
            return self._answers.popleft()
        if self._requests and (counts := self._scan()) is not None:
            self._requests, self._spectrum = 0, (counts ^ 0x8000).astype("<u2").tobytes() + b"\x69"
        packet, self._spectrum = self._spectrum[:512], self._spectrum[512:]
        return packet

    def reset(self):
        self.resets, self._requests, self._spectrum = self.resets + 1, 0, b""


class _Fields(SimpleNamespace):
    def __getattr__(self, name):
        return 0


class UsbBus(usb.backend.IBackend):
    """A pyusb backend. Patch `usb.backend.libusb1.get_backend` to return it."""

    def __init__(self, *devices):
        self.devices = devices

    def enumerate_devices(self):
        return [device for device in self.devices if device.plugged_in]

    def get_device_descriptor(self, device):
        return _Fields(idVendor=0x2457, idProduct=0x1026, bNumConfigurations=1, address=self.devices.index(device))

    def get_configuration_descriptor(self, device, configuration):
        return _Fields(bNumInterfaces=1, bConfigurationValue=1)

    def get_interface_descriptor(self, device, interface, alternative, configuration):
        if interface or alternative:
            raise IndexError
        return _Fields(bNumEndpoints=3)

    def get_endpoint_descriptor(self, device, endpoint, *_):
        return _Fields(bEndpointAddress=(0x01, 0x81, 0x82)[endpoint], bmAttributes=2, wMaxPacketSize=512)

    def open_device(self, device):
        return device

    def set_configuration(self, device, value):
        if device.held_by_another:
            raise usb.core.USBError("Resource busy", errno=16)

    def reset_device(self, device):
        device.reset()

    def bulk_write(self, device, endpoint, interface, data, timeout):
        self._present(device).write(data.tobytes())
        return len(data)

    def bulk_read(self, device, endpoint, interface, buffer, timeout):
        packet = self._present(device).read(endpoint)
        if not packet:
            raise usb.core.USBTimeoutError("Operation timed out", errno=110)
        buffer[: len(packet)] = array("B", packet)
        return len(packet)

    def _present(self, device):
        if not device.plugged_in:
            raise usb.core.USBError("No such device (it may have been disconnected)", errno=19)
        return device

    close_device = claim_interface = release_interface = lambda *_: None
