"""The files that make a line a service: its units, its user and folders, and its targets for Prometheus."""

import json
import re
import sys
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from sortline.calibrations.errors import InputError

from ..folders import INSTALLED_RUN, USER, installed_folders
from ..linefile.line import Line
from ..processes.metrics import metrics_port
from .needs import host_of, needs_of

UNITS = Path("/etc/systemd/system")
SYSUSERS = Path("/etc/sysusers.d/sortline.conf")
TARGETS = Path("/etc/sortline/targets")
# faulthandler logs where each thread hung when the watchdog aborts a process. The prefix keeps restarts quick
# where the installer compiled no bytecode, as the service cannot write beside the source.
PYTHON_OPTIONS = "-I -X faulthandler -X pycache_prefix=%C/sortline/bytecode -m sortline.service"


def target_of(name: str) -> str:
    return f"sortline-{name}.target"


def tmpfiles_of(name: str) -> Path:
    return Path(f"/etc/tmpfiles.d/sortline-{name}.conf")


def files_present(name: str, root: Path) -> list[Path]:
    """Those of this line alone: no name holds a dot."""
    patterns = (
        UNITS / target_of(name),
        UNITS / f"sortline-{name}.*.service",
        tmpfiles_of(name),
        TARGETS / f"{name}.json",
    )
    return sorted(path for pattern in patterns for path in root.glob(str(pattern.relative_to("/"))))


def files_for(line: Line, processes: list[str]) -> dict[Path, str]:
    folders = list(dict.fromkeys(folder.resolve() for folder in installed_folders(line)))
    for path in Path(sys.executable), *folders:
        if re.search(r"""[*?\[{"'\\]""", str(path)):  # in a program's name, or as a pattern
            raise InputError(f"{path}: systemd cannot use a folder with any of * ? [ {{ \" ' \\ in its path. Rename it")

    def command(verb: str, *arguments: str) -> str:
        line_file = _word(line.path).replace("$", "$$")  # systemd expands variables in arguments, and nowhere else
        return " ".join([_word(sys.executable), PYTHON_OPTIONS, verb, line_file, *arguments])

    units = {process: f"sortline-{line.name}.{process}.service" for process in processes}
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("systemd")),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["word"] = _word
    templates.globals.update(
        line=line,
        user=USER,
        command=command,
        target=target_of(line.name),
        units=list(units.values()),
        tmpfiles=tmpfiles_of(line.name),
        marker=INSTALLED_RUN / line.name,
        folders=folders,
        mounts=[*folders, line.path.parent],
        first_worker=next((process for process in processes if process.startswith("worker.")), None),
    )
    shared = {UNITS / target_of(line.name): "line.target", tmpfiles_of(line.name): "tmpfiles.conf"}
    shared[SYSUSERS] = "sysusers.conf"
    files = {path: templates.get_template(f"{name}.j2").render() for path, name in shared.items()}
    for process, unit in units.items():
        template = templates.get_template(f"{process.partition('.')[0]}.service.j2")
        files[UNITS / unit] = template.render(process=process, needs=needs_of(line, process))
    if line.network.metrics_port:
        targets = [
            {"targets": [_metrics_address(line, process)], "labels": {"line": line.name, "process": process}}
            for process in processes
        ]
        files[TARGETS / f"{line.name}.json"] = json.dumps(targets, indent=2) + "\n"
    return files


def _metrics_address(line: Line, process: str) -> str:
    host = line.network.metrics_host
    host = (host_of(line, process) or "127.0.0.1") if host in ("0.0.0.0", "::") else host
    return f"{f'[{host}]' if ':' in host else host}:{metrics_port(line, process)}"


def _word(path: Path | str) -> str:
    """One word of a unit or of tmpfiles.d, whatever it holds."""
    if not str(path).isprintable():
        raise InputError(f"{str(path)!r}: systemd cannot use a path with a control character. Rename it")
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'
