"""The wrong answers that docs/presets.md states. Each is matched as narrowly as its cause allows."""

LIMITS = {}


def limit_of(case):
    return next((name for name, covers in LIMITS.items() if covers(case)), None)
