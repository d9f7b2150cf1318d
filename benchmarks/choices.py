"""Whether two pieces of our own code pay for themselves: the patch builder, and outlines beside plain field sets."""

import json
import timeit
from collections.abc import Callable

import jsonpatch

from benchmarks.figures import heading, ratio
from benchmarks.rig import Rig, deployment, new_image
from webhook.admission import patches
from webhook.admission.ownership import Ownership
from webhook.admission.review import Review
from webhook.fields import outlines
from webhook.protect.revert.values import Rollback


def _compare(name: str, other: Callable[[], object], ours: Callable[[], object], rounds: int) -> None:
    others, own = zip(*([timeit.timeit(each, number=50) for each in (other, ours)] for _ in range(rounds)), strict=True)
    ratio(f"{name} ({min(own) / 50 * 1e6:.0f} µs)", others, own)


def run(rig: Rig, rounds: int) -> None:
    heading("Two choices, in one process: a changed image in a Deployment with 40 env vars")
    review = Review(rig.review(deployment("web"), new_image("app:2")))
    old, new = (json.loads(review.body)["request"][side] for side in ("oldObject", "object"))
    [(identity, before)] = review.old_entries.items()
    after = review.new_entries[identity]
    [conflict] = Ownership(review).taken_from(before, name_may_be_borrowed=False)
    reverted = Rollback(old, new, [conflict.path], lambda _path: True, review.locator).result
    assert jsonpatch.apply_patch(new, patches.between(new, reverted)) == reverted
    # The library gets the same sharing of untouched parts as ours does.
    _compare(
        "jsonpatch.make_patch, against our patch",
        lambda: jsonpatch.make_patch(new, reverted).patch,
        lambda: patches.between(new, reverted),
        rounds,
    )
    _compare(
        "Parsing and comparing whole field sets, against outlines",
        lambda: outlines.difference(before.copy_of_fields(), after.copy_of_fields()),
        lambda: outlines.difference(outlines.opened(before.fields_v1), outlines.opened(after.fields_v1)),
        rounds,
    )
