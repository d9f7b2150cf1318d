"""Runs the checks, and alone turns their findings and the modes into an answer. Pure."""
