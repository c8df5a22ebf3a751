"""seabreeze's two transports, mended so that a read can wait for a trigger, be given up, and see a closed peer."""

import select
import socket
from array import array
from collections.abc import Callable
from typing import Any

import usb.core
import usb.util
from seabreeze.pyseabreeze.transport import IPv4TransportHandle, USBTransportHandle

POLL_MS = 40
CONNECT_TIMEOUT_S = 2
# A pulled cable is otherwise silent for ever, as a stopped belt is.
KEEPALIVE = {socket.TCP_KEEPIDLE: 1, socket.TCP_KEEPINTVL: 1, socket.TCP_KEEPCNT: 1, socket.TCP_USER_TIMEOUT: 2000}

Waiting = Callable[[], None]  # called while nothing arrives; it raises to end the read


class _Socket(socket.socket):
    waiting: Waiting

    def recv_into(self, buffer: Any, nbytes: int = 0, flags: int = 0) -> int:
        while not select.select([self], [], [], POLL_MS / 1e3)[0]:
            self.waiting()
        if count := super().recv_into(buffer, nbytes, flags):
            return count
        raise ConnectionResetError("it closed the connection")  # seabreeze would spin for ever


class TcpHandle(IPv4TransportHandle):
    def __init__(self, address: str, port: int, waiting: Waiting) -> None:
        super().__init__(address, port)
        self._waiting = waiting

    def open(self) -> None:
        self.socket.close()
        self.socket = link = _Socket()
        link.waiting = self._waiting
        link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, value in (KEEPALIVE | {socket.TCP_NODELAY: 1}).items():
            link.setsockopt(socket.IPPROTO_TCP, option, value)
        link.settimeout(CONNECT_TIMEOUT_S)
        link.connect(self.get_address())

    def close(self) -> None:
        self.socket.close()


class UsbHandle(USBTransportHandle):
    """seabreeze resets every device that it so much as lists, which would break the other lanes' drivers."""

    def __init__(self, device: usb.core.Device, waiting: Waiting) -> None:
        super().__init__(device)
        self.ours = False
        read = device.read

        def patient_read(endpoint: int, size: int, timeout: int | None = None) -> "array[int]":
            found = array("B")
            while True:
                try:
                    part = read(endpoint, size - len(found), POLL_MS)
                except usb.core.USBTimeoutError:
                    waiting()
                    continue
                found += part
                # A short packet ends a transfer. Whole packets are what a timeout in the middle of one leaves.
                if len(found) >= size or len(part) % 64:
                    return found
                waiting()

        device.read = patient_read

    def close(self) -> None:
        if self.ours:
            self.ours = False
            super().close()  # the reset withdraws a request that still waits for its trigger
        usb.util.dispose_resources(self.pyusb_device)

    def __del__(self) -> None:
        pass
