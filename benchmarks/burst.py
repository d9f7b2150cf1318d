"""Many Pods of one ReplicaSet at once, made by the real controllers."""

from benchmarks.figures import figure, heading
from benchmarks.rig import GUARDED, Rig, deployment, everything_on
from webhook.sandbox.processes import wait_for

PODS = 500


def run(rig: Rig, _rounds: int) -> None:
    heading(f"A Deployment of {PODS} Pods")
    rig.installation.set_policy(everything_on())
    labels = {"metadata": {"labels": {"cost-center": "7"}}}
    rig.api.call("PATCH", f"/api/v1/namespaces/{GUARDED}", labels, patch="merge").ok()
    rig.apply(deployment("web", replicas=PODS), GUARDED)
    path = f"/api/v1/namespaces/{GUARDED}/pods"

    def count(selector: str | None = None) -> int:
        listing = rig.api.get(path, limit=None if selector else "1", labelSelector=selector)
        return len(listing["items"]) + int(listing["metadata"].get("remainingItemCount", 0))

    wait_for("the Pods", lambda: count() >= PODS, 120)
    labelled, reads = count("team=a,cost-center=7"), int(rig.replica.metric("fieldguard_lookups_total"))
    figure("Pods labelled", f"{labelled} of {PODS}", "all", labelled == PODS)
    figure("Reads of their two owners and their namespace", str(reads), "at most 130", reads <= 130)
