"""The revision of the code that generates the registration. Of two releases, the higher one writes it."""

REVISION = 4
"""Raise this whenever `build_webhooks` changes in a way that an older replica should not undo."""
