"""The demos. Each calibrates, and writes a line file for a simulated belt."""

from .fruit import RealTable, simulated_tomatoes
from .seeds import simulated_seeds

__all__ = ["RealTable", "simulated_seeds", "simulated_tomatoes"]
