"""Answers the checks' look-ups from the cluster."""
