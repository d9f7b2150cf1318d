"""The signals that several checks share."""

from webhook.admission.cel import TRUE, all_of
from webhook.admission.check import Signal
from webhook.admission.terms import MAY_WRITE_MORE, changes_metadata
from webhook.protect.conditions.entries import adds_to_own_entry
from webhook.protect.deployed import IS_CONTENT

TOUCHED = Signal("size(touched) > 0", "entry in touched")
"""A protected entry has changed, or one of its values has. Most checks need no other signal."""
BY_KUBECTL = Signal("option.startsWith('kubectl')")
CHANGES_OWNERS = Signal(changes_metadata("ownerReferences"))
ADDS_CONTENT = Signal(all_of(MAY_WRITE_MORE, adds_to_own_entry(IS_CONTENT)))


def adds_metadata(only_if: str = TRUE) -> Signal:
    return Signal(all_of(only_if, adds_to_own_entry("part == 'f:metadata'")))
