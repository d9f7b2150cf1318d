"""`fieldguard report`."""
