"""`fieldguard check`."""
