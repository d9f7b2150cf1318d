"""`fieldguard serve`."""
