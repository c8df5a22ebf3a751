"""The wire format, the line file, the processes, the client and the command line."""
