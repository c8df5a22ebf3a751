"""GigE Vision line-scan cameras, through Aravis. The library is loaded only when a camera is read."""

from .sensor import GigeCamera
from .settings import GigeSettings

__all__ = ["GigeCamera", "GigeSettings"]
