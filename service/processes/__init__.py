"""The line's processes: thin loops that feed the stages from sockets and clocks."""
