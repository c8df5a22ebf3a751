"""Benchmarks. Each module that `python -m bench` names has a `run()` that returns its figures."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
