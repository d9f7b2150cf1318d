"""Answers the checks' questions from the cluster."""
