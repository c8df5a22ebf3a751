"""The work of each process, as plain objects without sockets or clocks."""
