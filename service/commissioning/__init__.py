"""Proves a line before it sorts: on a simulated twin, and then with test pieces on the machine."""
