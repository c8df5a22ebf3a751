"""python -m bench [NAME ...] [--json]"""

import argparse
import importlib
import json

from threadpoolctl import threadpool_limits

NAMES = ("point", "line", "linescan", "console", "actuation", "faults", "everyday", "training", "accuracy", "methods")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; all by default")
    parser.add_argument("--json", action="store_true", help="print each benchmark's figures as one JSON object")
    arguments = parser.parse_args()
    for name in arguments.names or NAMES:
        if name not in NAMES:
            parser.error(f"no benchmark is named {name!r}")
        module = importlib.import_module(f"bench.{name}")
        with threadpool_limits(1):
            figures = module.run()
        if arguments.json:
            print(json.dumps(figures))
        else:
            print(f"[{name}]", *(f"  {key:34} {value:,.2f}" for key, value in figures.items()), sep="\n")


if __name__ == "__main__":
    main()
