"""The few calls of libaravis 0.8 that a camera needs, through ctypes."""

import ctypes
from collections.abc import Callable
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from functools import cache
from typing import Any

from ..errors import SetupError

# ArvDeviceError: not connected, transfer error, timeout, not found, not the controller.
LOST_CODES = (2, 4, 5, 6, 10)


class _GError(ctypes.Structure):
    _fields_ = (("domain", c_uint32), ("code", c_int), ("message", c_char_p))


_OBJECT, _ERROR = c_void_p, POINTER(POINTER(_GError))
# The result, then the arguments.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "arv_buffer_get_data": (c_void_p, _OBJECT, POINTER(c_size_t)),
    "arv_buffer_get_frame_id": (c_uint64, _OBJECT),
    "arv_buffer_get_status": (c_int, _OBJECT),
    "arv_buffer_get_system_timestamp": (c_uint64, _OBJECT),
    "arv_buffer_get_timestamp": (c_uint64, _OBJECT),
    "arv_buffer_new_allocate": (_OBJECT, c_size_t),
    "arv_camera_clear_triggers": (None, _OBJECT, _ERROR),
    "arv_camera_create_stream": (_OBJECT, _OBJECT, c_void_p, c_void_p, _ERROR),
    "arv_camera_execute_command": (None, _OBJECT, c_char_p, _ERROR),
    "arv_camera_get_device": (_OBJECT, _OBJECT),
    "arv_camera_get_exposure_time": (c_double, _OBJECT, _ERROR),
    "arv_camera_get_frame_rate": (c_double, _OBJECT, _ERROR),
    "arv_camera_get_gain": (c_double, _OBJECT, _ERROR),
    "arv_camera_get_integer": (c_int64, _OBJECT, c_char_p, _ERROR),
    "arv_camera_get_integer_bounds": (None, _OBJECT, c_char_p, POINTER(c_int64), POINTER(c_int64), _ERROR),
    "arv_camera_get_integer_increment": (c_int64, _OBJECT, c_char_p, _ERROR),
    "arv_camera_get_payload": (c_uint32, _OBJECT, _ERROR),
    "arv_camera_get_string": (c_char_p, _OBJECT, c_char_p, _ERROR),
    "arv_camera_gv_set_packet_size": (None, _OBJECT, c_int, _ERROR),
    "arv_camera_gv_set_stream_options": (None, _OBJECT, c_int),
    "arv_camera_new": (_OBJECT, c_char_p, _ERROR),
    "arv_camera_set_exposure_time": (None, _OBJECT, c_double, _ERROR),
    "arv_camera_set_frame_rate": (None, _OBJECT, c_double, _ERROR),
    "arv_camera_set_range_check_policy": (None, _OBJECT, c_int),
    "arv_camera_set_trigger": (None, _OBJECT, c_char_p, _ERROR),
    "arv_camera_start_acquisition": (None, _OBJECT, _ERROR),
    "arv_camera_stop_acquisition": (None, _OBJECT, _ERROR),
    "arv_device_get_feature": (_OBJECT, _OBJECT, c_char_p),
    "arv_device_read_register": (c_int, _OBJECT, c_uint64, POINTER(c_uint32), _ERROR),
    "arv_gc_boolean_get_type": (c_size_t,),
    "arv_gc_feature_node_set_value_from_string": (None, _OBJECT, c_char_p, _ERROR),
    "arv_gc_float_get_type": (c_size_t,),
    "arv_gc_integer_get_type": (c_size_t,),
    "arv_gc_enumeration_get_type": (c_size_t,),
    "arv_gv_device_is_controller": (c_int, _OBJECT),
    "arv_stream_push_buffer": (None, _OBJECT, _OBJECT),
    "arv_stream_timeout_pop_buffer": (_OBJECT, _OBJECT, c_uint64),
    "g_error_free": (None, POINTER(_GError)),
    "g_object_set": (None, _OBJECT, c_char_p, c_int, c_void_p),
    "g_object_unref": (None, _OBJECT),
    "g_quark_to_string": (c_char_p, c_uint32),
    "g_type_check_instance_is_a": (c_int, _OBJECT, c_size_t),
}


@cache
def library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libaravis-0.8.so.0")
    except OSError as error:
        raise SetupError(f"Aravis 0.8 is missing ({error}): apt install libaravis-0.8-0") from None


@cache
def _function(name: str) -> Callable[..., Any]:
    function = library()[name]
    function.restype, *function.argtypes = SIGNATURES[name]
    return function


def call(name: str, *arguments: Any) -> Any:
    """Raises OSError if the camera did not answer, and SetupError if it or Aravis refused."""
    if SIGNATURES[name][-1] is not _ERROR:
        return _function(name)(*arguments)
    error = POINTER(_GError)()
    result = _function(name)(*(a.encode() if isinstance(a, str) else a for a in arguments), byref(error))
    if not error:
        return result
    domain, code = call("g_quark_to_string", error.contents.domain), error.contents.code
    message = error.contents.message.decode(errors="replace")
    call("g_error_free", error)
    lost = code in LOST_CODES if domain.startswith(b"arv-device") else not domain.startswith(b"arv-")
    raise OSError(message) if lost else SetupError(message)
