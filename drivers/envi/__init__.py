"""Reads ENVI cubes of any size, with their dark and white references."""

from .cube import Cube, open_cube

__all__ = ["Cube", "open_cube"]
