"""The line file: its keys, reading it, and checking it."""
