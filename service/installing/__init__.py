"""Installs a line as systemd units."""
