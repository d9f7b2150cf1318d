"""`fieldguard init`."""
