"""One connection to a camera's control channel, and its GenICam features."""

import re
from contextlib import suppress
from ctypes import byref, c_int64, c_uint32

from ..errors import SetupError
from .aravis import call

PRIVILEGE_REGISTER = 0xA00
RANGE_CHECKS_ON = 1
BOOLEANS = {"true": "true", "1": "true", "false": "false", "0": "false"}


class Control:
    def __init__(self, address: str) -> None:
        try:
            self.camera = call("arv_camera_new", address)
        except SetupError as error:  # a camera that is still starting refuses in many ways
            raise OSError(str(error)) from None
        self._device = call("arv_camera_get_device", self.camera)
        call("arv_camera_set_range_check_policy", self.camera, RANGE_CHECKS_ON)
        if not call("arv_gv_device_is_controller", self._device):
            self.close()
            raise OSError("another program controls it, or one that crashed did a few seconds ago")

    def close(self) -> None:
        call("g_object_unref", self.camera)

    def check(self) -> None:
        """A camera that has restarted answers, but has forgotten who controls it."""
        privilege = c_uint32()
        with suppress(SetupError):
            call("arv_device_read_register", self._device, PRIVILEGE_REGISTER, byref(privilege))
        if not (privilege.value and call("arv_gv_device_is_controller", self._device)):
            raise OSError("it has dropped the connection")

    def apply(self, feature: str) -> None:
        name, equals, value = (part.strip() for part in feature.partition("="))
        try:
            node = call("arv_device_get_feature", self._device, name.encode())
            if not node:
                raise SetupError("it has no such feature. `arv-tool-0.8 features` lists them")
            if equals:
                call("arv_gc_feature_node_set_value_from_string", node, _checked(node, value))
            else:
                call("arv_camera_execute_command", self.camera, name)
        except SetupError as error:
            raise SetupError(f"feature {feature}: {error}") from None

    def integer(self, name: str) -> int:
        return int(call("arv_camera_get_integer", self.camera, name))

    def text(self, name: str) -> str:
        return str((call("arv_camera_get_string", self.camera, name) or b"").decode(errors="replace"))

    def bounds(self, name: str) -> tuple[int, int, int]:
        """The least, the most and the step."""
        least, most = c_int64(), c_int64()
        call("arv_camera_get_integer_bounds", self.camera, name, byref(least), byref(most))
        return least.value, most.value, max(call("arv_camera_get_integer_increment", self.camera, name), 1)


def _checked(node: int, value: str) -> str:
    """Aravis reads a misspelt number as 0, a leading 0 as octal, and any word but `true` as false."""

    def is_a(kind: str) -> bool:
        return bool(call("g_type_check_instance_is_a", node, call(f"arv_gc_{kind}_get_type")))

    if is_a("boolean"):
        if value.lower() not in BOOLEANS:
            raise SetupError("it takes true or false")
        return BOOLEANS[value.lower()]
    if is_a("float") and not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", value):
        raise SetupError("it takes a number")
    if is_a("integer") and not (is_a("enumeration") or is_a("float")):
        if not re.fullmatch(r"[-+]?\d+|0x[\da-fA-F]+", value):
            raise SetupError("it takes a whole number")
        return str(int(value, 16 if "x" in value else 10))
    return value
