"""Calibrations: the kernels, the file and prediction. Tables and training are sub-packages that a line never loads."""
