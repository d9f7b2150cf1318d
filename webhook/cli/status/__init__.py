"""`fieldguard status`."""
