"""`fieldguard owners`."""
