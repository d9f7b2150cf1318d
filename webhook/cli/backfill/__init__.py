"""`fieldguard backfill`."""
