"""`fieldguard release`."""
