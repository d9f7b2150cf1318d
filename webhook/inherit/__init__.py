"""What a child gets from its ancestors. Pure."""
