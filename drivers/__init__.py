"""Sensors, actuators and the line simulator."""
