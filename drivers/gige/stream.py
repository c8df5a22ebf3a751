"""A camera's frames as they arrive."""

import time
from contextlib import suppress
from ctypes import byref, c_size_t, c_ubyte
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import SetupError
from .aravis import call
from .control import Control
from .setup import Setup

BUFFERS = 128
SOCKET_BYTES = 16 << 20  # the kernel cuts it to net.core.rmem_max
PLAIN_SOCKET = 1  # a packet socket would need CAP_NET_RAW
FIXED_SOCKET_BUFFER = 0
LONGEST_QUEUED_NS = 2_000_000_000  # beyond which the wall clock, which Aravis stamps with, must have been set


class Frame(NamedTuple):
    frame_id: int
    device_ns: int
    arrived_ns: int  # its first packet, on the host's monotonic clock
    values: NDArray[Any]  # (1, bands, pixels)


class Stream:
    def __init__(self, control: Control, setup: Setup) -> None:
        self._camera, self._setup = control.camera, setup
        self._frame_bytes = setup.shape[0] * setup.shape[1] * setup.dtype.itemsize
        self.spoiled_in_a_row = 0
        call("arv_camera_gv_set_stream_options", self._camera, PLAIN_SOCKET)
        self._stream = call("arv_camera_create_stream", self._camera, None, None)
        if not self._stream:
            raise OSError("it opened no stream")

    def start(self) -> None:
        call("g_object_set", self._stream, b"socket-buffer", FIXED_SOCKET_BUFFER, None)
        call("g_object_set", self._stream, b"socket-buffer-size", SOCKET_BYTES, None)
        payload_bytes = call("arv_camera_get_payload", self._camera)
        for _ in range(BUFFERS):
            call("arv_stream_push_buffer", self._stream, call("arv_buffer_new_allocate", payload_bytes))
        call("arv_camera_start_acquisition", self._camera)

    def pop(self, timeout_us: int) -> Frame | None:
        """None also for a spoiled frame."""
        buffer = call("arv_stream_timeout_pop_buffer", self._stream, timeout_us)
        if not buffer:
            return None
        try:
            size, setup = c_size_t(), self._setup
            address = call("arv_buffer_get_data", buffer, byref(size))
            if call("arv_buffer_get_status", buffer) or size.value < self._frame_bytes:
                self.spoiled_in_a_row += 1
                return None
            self.spoiled_in_a_row = 0
            stamped_ns = call("arv_buffer_get_system_timestamp", buffer)
            queued_ns = time.time_ns() - stamped_ns
            arrived_ns = time.monotonic_ns() - (queued_ns if 0 < queued_ns < LONGEST_QUEUED_NS else 0)
            pixels = np.frombuffer(memoryview((c_ubyte * self._frame_bytes).from_address(address)), setup.dtype)
            values = pixels.reshape(1, *setup.shape).take(setup.rows, axis=1)  # a copy: the buffer is used again
            frame_id, device_ns = call("arv_buffer_get_frame_id", buffer), call("arv_buffer_get_timestamp", buffer)
            return Frame(frame_id, device_ns, arrived_ns, values)
        finally:
            call("arv_stream_push_buffer", self._stream, buffer)

    def stop(self) -> None:
        with suppress(OSError, SetupError):
            call("arv_camera_stop_acquisition", self._camera)

    def close(self) -> None:
        call("g_object_unref", self._stream)
