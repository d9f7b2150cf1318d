"""What the operators wait for, and a control plane alone does not have: ready Pods, and Flink's JobManagers."""

import itertools
import json
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime

from tests.tools.operators import postgres
from tests.tools.rig.serving import repeating, serving


@contextmanager
def kubelet(api):
    """Marks each new Pod as running and ready. No Pod is bound to a node, so a deleted one goes at once."""
    # An EndpointSlice takes no loopback address. These are reserved for documentation, and nothing dials them.
    addresses = (f"192.0.2.{number}" for number in itertools.cycle(range(1, 255)))

    def work():
        # RabbitMQ's operator would call a Pod that is ready, and run commands in it.
        wanted = {"fieldSelector": "status.phase=Pending", "labelSelector": "app.kubernetes.io/part-of!=rabbitmq"}
        for pod in api.get("/api/v1/pods", **wanted)["items"]:
            url = "/api/v1/namespaces/{namespace}/pods/{name}/status".format(**pod["metadata"])
            if "cnpg.io/jobRole" in pod["metadata"].get("labels", {}):
                status = {"phase": "Succeeded"}
            else:
                status = _running(postgres.address_of(pod) or next(addresses))
            api.call("PATCH", url, {"status": status}, patch="merge", user="system:node:stand-in", agent="kubelet")

    with repeating(work):
        yield


def _running(address):
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    conditions = [{"type": kind, "status": "True", "lastTransitionTime": now} for kind in ("ContainersReady", "Ready")]
    return {"phase": "Running", "conditions": conditions, "podIP": address, "podIPs": [{"ip": address}]}


@contextmanager
def job_manager(api):
    """Yields the port of one JobManager for all FlinkDeployments. It lists each one's job as running."""
    lock, known, read_at = threading.Lock(), set(), 0.0

    def jobs():
        nonlocal read_at
        with lock:
            if time.monotonic() - read_at > 1:  # A hundred deployments ask at once.
                deployments = api.get("/apis/flink.apache.org/v1beta1/flinkdeployments")["items"]
                known.update(each.get("status", {}).get("jobStatus", {}).get("jobId") for each in deployments)
                read_at = time.monotonic()
            return [_job(job_id) for job_id in known if job_id]

    def answer(request, _):
        if request.path.endswith("/jobs/overview"):
            status, body = 200, {"jobs": jobs()}
        else:
            status, body = 404, {"errors": ["Checkpointing has not been enabled."]}
        return status, {"Content-Type": "application/json"}, json.dumps(body).encode()

    with serving(answer) as port:
        yield port


def _job(job_id):
    times = {"start-time": 1, "end-time": -1, "duration": 1, "last-modification": 1}
    return {"jid": job_id, "name": "job", "state": "RUNNING", "tasks": {"total": 1, "running": 1}} | times
