"""`fieldguard override`."""
