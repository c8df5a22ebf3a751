"""What the tables of a line file share."""

from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field, ValidationInfo

from sortline.drivers.settings import Settings


class Keys(Settings):
    model_config = ConfigDict(str_strip_whitespace=True)


def _beside_line_file(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context["folder"], path.expanduser()) if info.context else path


def _one_address(text: str) -> str:
    if IPv4Address(text).is_unspecified:
        raise ValueError("give the host's own address, since the others connect to it")
    return text


File = Annotated[Path, AfterValidator(_beside_line_file)]
Label = Annotated[str, Field(min_length=1, max_length=64)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,31}$")]  # becomes part of file and unit names
Host = Annotated[str, AfterValidator(_one_address)]
Address = Annotated[int, Field(ge=0, le=65535)]
