"""Ownership that the API server would lose through nobody's fault. Under `enforce` it is kept, in silence."""
