"""A simulated plant: what rides on the belt, the instruments that see it, and where it lands."""
