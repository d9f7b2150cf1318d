"""`fieldguard follow`."""
