"""What the tables of a line file share."""

import os
import re
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationInfo

from sortline.drivers.settings import Settings


class Keys(Settings):
    model_config = ConfigDict(str_strip_whitespace=True)


def _beside_line_file(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context["folder"], os.path.expanduser(path)) if info.context else path  # noqa: PTH111


def _one_address(text: str) -> str:
    if IPv4Address(text).is_unspecified:
        raise ValueError("give the host's own address, since the others connect to it")
    return text


def _host_name(text: str) -> str:
    if not re.fullmatch(
        r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[0-9a-fA-F]*:[0-9a-fA-F:.]+:[0-9a-fA-F.]*|::1", text, re.ASCII
    ):
        raise ValueError(f"{text!r} is not an address or a host's name. A port goes in the key port")
    return text


def _not_a_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("give a number")
    return value


Number = Annotated[float, BeforeValidator(_not_a_boolean)]
HostName = Annotated[str, AfterValidator(_host_name)]
File = Annotated[Path, AfterValidator(_beside_line_file)]
Label = Annotated[str, Field(min_length=1, max_length=64)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,31}$")]  # becomes part of file and unit names
Host = Annotated[str, AfterValidator(_one_address)]
Address = Annotated[int, Field(ge=0, le=65535)]
