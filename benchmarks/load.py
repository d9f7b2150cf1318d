"""Straight at one server process, over TLS, from wrk: denials a second, and memory."""

import re
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from benchmarks.figures import figure, heading, ratio
from benchmarks.rig import GUARDED, Rig, Timer, deployment, new_image, policy

SECONDS = 2
CONNECTIONS = 16
REVIEWS_TO_WARM_UP = 25_000
"""By then the connections' buffers have all been used."""
REVIEWS_FOR_MEMORY = 200_000
FEW_OBJECTS = 500

_SCRIPT = """
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.body = io.open("{body}"):read("*a")
"""


def _per_second(rig: Rig, url: str) -> float:
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{SECONDS}s", "-s", str(rig.plane.directory / "post.lua"), url]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    if "Non-2xx" in output or "Socket errors" in output:
        raise RuntimeError(f"{url} failed under load:\n{output}")
    return float(re.findall(r"Requests/sec:\s+([\d.]+)", output)[0])


def _start_baseline(rig: Rig, name: str, review: bytes) -> str:
    port = rig.start_baseline(name)
    timer = Timer("127.0.0.1", port, ssl.create_default_context(cafile=rig.plane.ca_file), "127.0.0.1")
    timer.seconds("POST", "/allow", review)
    assert re.search(rb'"allowed": ?true', timer.last_body)
    return f"https://127.0.0.1:{port}/allow"


def _create_children(rig: Rig, numbers: range) -> None:
    """Each with an owner of its own, so that a cache of owners would show."""

    def create(number: int) -> None:
        uid = rig.apply(deployment(f"parent-{number}", variables=1), GUARDED)["metadata"]["uid"]
        owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": f"parent-{number}", "uid": uid}
        child = {"metadata": {"name": f"child-{number}", "ownerReferences": [owner]}}
        stored = rig.api.call("POST", f"/api/v1/namespaces/{GUARDED}/configmaps", child).ok()
        assert stored["metadata"]["labels"] == {"team": "a"}

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(create, numbers))


def run(rig: Rig, rounds: int) -> None:
    review = rig.review(deployment("web"), new_image("app:2"))
    heading(f"Straight at one process: a review of {len(review) / 1000:.1f} KB, TLS, {CONNECTIONS} connections")
    body = rig.plane.directory / "review.json"
    body.write_bytes(review)
    body.with_name("post.lua").write_text(_SCRIPT.format(body=body))
    rig.installation.set_policy(policy("deny"))
    ours = f"https://{rig.replica.host}:{rig.replica.port}{rig.route()}"

    def denials_per_second() -> float:
        others = rig.reviews() - rig.reviews(result="denied")
        rate = _per_second(rig, ours)
        # wrk leaves a few requests unfinished when it stops.
        assert rig.reviews() - rig.reviews(result="denied") - others <= CONNECTIONS
        return rate

    def resident_after(reviews: int) -> tuple[float, int]:
        before = rig.reviews()
        for _ in range(500):
            if rig.reviews() - before >= reviews:
                break
            denials_per_second()
        return rig.resident_mib(), rig.reviews() - before

    first, _ = resident_after(REVIEWS_TO_WARM_UP)
    loaded, count = resident_after(REVIEWS_FOR_MEMORY)
    figure("Resident memory after the load", f"{loaded:.1f} MiB", "at most 90", loaded <= 90)
    figure(f"  against what it was {count:,} reviews earlier", f"{loaded / first:.3f}", "flat", loaded / first < 1.02)
    _create_children(rig, range(FEW_OBJECTS))
    few = rig.resident_mib()
    _create_children(rig, range(FEW_OBJECTS, 10 * FEW_OBJECTS))
    grown = rig.resident_mib() / few
    figure(
        f"  with {10 * FEW_OBJECTS:,} parents and children, against {FEW_OBJECTS}", f"{grown:.3f}", "flat", grown < 1.02
    )

    urls = {name: _start_baseline(rig, name, review) for name in ("aiohttp", "kopf")}
    rates: dict[str, list[float]] = {name: [] for name in ("one rule", "200 rules", *urls)}
    for _ in range(rounds):
        for name, others in (("200 rules", 199), ("one rule", 0)):
            rig.installation.set_policy(policy("deny", others))
            rates[name].append(denials_per_second())
        for name, url in urls.items():
            rates[name].append(_per_second(rig, url))
    ratio("Denials a second, against aiohttp that parses and allows", rates["one rule"], rates["aiohttp"], least=0.3)
    ratio("Denials a second, against kopf that does nothing", rates["one rule"], rates["kopf"], least=2)
    ratio("Time of a denial with 200 rules, against one", rates["one rule"], rates["200 rules"], most=1.5)
    for name in ("one rule", *urls):
        figure(f"For scale, {name.replace('one rule', 'fieldguard')}", f"{median(rates[name]):,.0f} a second")
