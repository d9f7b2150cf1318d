"""`fieldguard demo`."""
