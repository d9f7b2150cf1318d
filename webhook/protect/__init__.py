"""What a write takes from a protected manager. Pure."""
