"""Injects faults into a simulated line's real processes. No process of a real line imports it."""
