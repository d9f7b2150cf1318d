"""fieldguard: keeps fields with their managers and gives children their parents' labels."""

__version__ = "0.2.0"
