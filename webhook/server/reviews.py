"""The admission endpoint: parse, decide, respond, record. Our own fault is a 500, so the failure policy decides."""

import asyncio
import gc
import re
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any

from aiohttp import web

from webhook.admission.response import encode_response
from webhook.admission.review import BadReview, Review
from webhook.admission.verdict import Verdict
from webhook.cluster.clock import Clock
from webhook.cluster.facts import Facts
from webhook.decision.decide import decide
from webhook.registration.webhooks import TIMEOUT_SECONDS, jobs_of
from webhook.server.policy_check import check_policy
from webhook.server.reconciler import Reconciler
from webhook.server.telemetry import Telemetry
from webhook.server.transport import Refused, read_body

LARGE_BODY = 128 * 1024
"""A review this large is decided in a thread, so that small ones get their turns meanwhile."""

_JSON = {"Content-Type": "application/json"}
_TIMEOUT = re.compile(r"[?&]timeout=([0-9]{1,6})(m?s)(?:&|$)")
_jobs_of = lru_cache(maxsize=64)(jobs_of)


def look_up_seconds(request: web.BaseRequest) -> float:
    """Half of the time that the API server will wait. It rounds that time up to a whole second."""
    given = _TIMEOUT.search(request.raw_path)
    seconds = int(given[1]) / (1000 if given[2] == "ms" else 1) if given else TIMEOUT_SECONDS
    return min(seconds, 30) / 2


def _uncollected(function: Callable[..., Any], *arguments: Any) -> Any:
    """Parsed JSON has no cycles, and collecting its many objects would cost more than linearly."""
    gc.disable()
    try:
        return function(*arguments)
    finally:
        gc.enable()


class Reviews:
    def __init__(self, reconciler: Reconciler, facts: Facts, telemetry: Telemetry, clock: Clock) -> None:
        self._clock = clock
        self._reconciler = reconciler
        self._facts = facts
        self._telemetry = telemetry
        # One thread: large reviews take turns, which also bounds the memory of their parsed objects.
        self._thread = ThreadPoolExecutor(1, "large-review")

    async def handle(self, request: web.BaseRequest) -> web.Response:
        began = time.perf_counter()
        decided = None
        try:
            review, verdict = await self._decide(request)
            response = web.Response(body=encode_response(review.uid, verdict), headers=_JSON)
            result = "denied" if verdict.denial is not None else "patched" if verdict.patch else "allowed"
            decided = (review, verdict) if verdict.findings else None
        except (Refused, BadReview) as refusal:
            status = refusal.status if isinstance(refusal, Refused) else 400
            result, response = (
                "malformed" if status < 500 else "error",
                web.Response(status=status, text=f"{refusal}\n"),
            )
            self._telemetry.log.seldom("warning", f"request refused with {status}", error=str(refusal))
        except Exception as error:
            result, response = "error", web.Response(status=500, text="fieldguard failed; its log says where\n")
            self._telemetry.log.bug("review failed", error)
        self._telemetry.note((result, time.perf_counter() - began, decided))
        return response

    async def _decide(self, request: web.BaseRequest) -> tuple[Review, Verdict]:
        path = request.path
        route = path[1:].partition("/")[0]
        if route not in ("mutate", "policy"):
            raise Refused(404, "reviews go to /mutate")
        if request.method != "POST":
            raise Refused(405, "a review is a POST")
        body = await read_body(request)
        settings = self._reconciler.settings
        if settings is None:
            raise Refused(503, "the policy has not been read yet")

        offload = self._in_thread if len(body) > LARGE_BODY else None
        review: Review = await offload(Review, body) if offload else Review(body)
        verdict: Verdict
        try:
            if route == "policy":
                verdict = await check_policy(review, settings, path.rpartition("/")[2], self._facts.discovery)
            else:
                deciding = decide(review, settings, _jobs_of(path), self._clock.now())
                verdict = await self._facts.run(deciding, lambda: look_up_seconds(request), offload)
        except RecursionError:
            raise BadReview("the body is nested too deeply") from None
        except Exception:
            review.validate_fields()
            raise
        return review, verdict

    def _in_thread(self, function: Callable[..., Any], *arguments: Any) -> Awaitable[Any]:
        return asyncio.get_running_loop().run_in_executor(self._thread, _uncollected, function, *arguments)
