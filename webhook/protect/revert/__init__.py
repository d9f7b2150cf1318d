"""Giving taken fields back: their values, and their ownership."""
