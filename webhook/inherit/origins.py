"""Whether a key on an object is the object's own, or one that fieldguard put there."""

from webhook.inherit.record import Origin, origins, presumably_inherited

__all__ = ["Origin", "origins", "presumably_inherited"]
