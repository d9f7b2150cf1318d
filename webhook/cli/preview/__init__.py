"""`fieldguard preview`."""
