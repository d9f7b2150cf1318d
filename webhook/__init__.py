"""fieldguard: keeps fields with their managers and gives children their parents' labels."""

from webhook._moved import forward_old_paths

__version__ = "0.1.0"

forward_old_paths()
