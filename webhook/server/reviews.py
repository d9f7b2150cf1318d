"""The admission endpoint: parse, decide, respond, record.

Our own fault is a 500 and an overload a 503, so the failure policy decides. Only an answer that went out is recorded.
"""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import lru_cache
from typing import Any

from aiohttp import web

from webhook.admission.response import encode_response
from webhook.admission.review import BadReview, Review
from webhook.admission.verdict import Verdict
from webhook.decision.decide import decide
from webhook.kube.clock import Clock
from webhook.lookups.facts import Facts
from webhook.registration.webhooks import TIMEOUT_SECONDS, jobs_of
from webhook.server.large import LargeReviews
from webhook.server.metrics import ShedReason
from webhook.server.policy_check import check_policy
from webhook.server.reconciler import Reconciler
from webhook.server.room import NoRoom
from webhook.server.telemetry import Telemetry
from webhook.server.transport import SMALL_BODY, Refused, in_one_piece, read_start, write_in_pieces

WORK_SHARE = 0.25
"""A review stops waiting for room when only this much of its caller's time is left."""

_TIMEOUT = re.compile(r"[?&]timeout=([0-9]{1,6})(m?s)(?:&|$)")
_jobs_of = lru_cache(maxsize=64)(jobs_of)


class _TooLate(Exception):
    pass


@lru_cache(maxsize=64)
def _timeout_in(target: str) -> float:
    """The seconds that the API server will wait. It rounds them up to a whole number."""
    given = _TIMEOUT.search(target)
    return min(int(given[1]) / (1000 if given[2] == "ms" else 1), 30) if given else TIMEOUT_SECONDS


def _is_gone(request: web.BaseRequest) -> bool:
    transport = request.transport
    return transport is None or transport.is_closing()


class Reviews:
    def __init__(self, reconciler: Reconciler, facts: Facts, telemetry: Telemetry, clock: Clock) -> None:
        self._clock = clock
        self._reconciler = reconciler
        self._facts = facts
        self._telemetry = telemetry
        self._large = LargeReviews()

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        began = time.monotonic()
        deadline = began + _timeout_in(request.raw_path)
        decided = None
        try:
            review, verdict, response = await self._answer(request, deadline)
            result = "denied" if verdict.denial is not None else "patched" if verdict.patch else "allowed"
            decided = (review, verdict) if verdict.findings else None
        except asyncio.CancelledError:
            self._telemetry.note_shed("caller-gone")
            raise
        except ConnectionError:
            return self._shed("caller-gone")
        except NoRoom:
            return self._shed("no-room")
        except _TooLate:
            return self._shed("too-late")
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
        now = time.monotonic()
        # Nothing waits between these two checks and the write of the response.
        if not response.prepared and _is_gone(request):
            return self._shed("caller-gone")
        if not response.prepared and response.status == 200 and now > deadline:
            return self._shed("too-late")
        self._telemetry.note((result, now - began, decided))
        if decided is not None and len(review.body) > SMALL_BODY:
            self._telemetry.catch_up()  # Its room has been given back, so it must not be kept.
        return response

    def _shed(self, reason: ShedReason) -> web.Response:
        self._telemetry.note_shed(reason)
        return web.Response(status=503, text="fieldguard is overloaded, and could not answer in time\n")

    async def _answer(self, request: web.BaseRequest, deadline: float) -> tuple[Review, Verdict, web.StreamResponse]:
        route = request.path[1:].partition("/")[0]
        if route not in ("mutate", "policy"):
            raise Refused(404, "reviews go to /mutate")
        if request.method != "POST":
            raise Refused(405, "a review is a POST")
        start = await read_start(request)
        if len(start) <= SMALL_BODY and request.content.at_eof():
            review, verdict = await self._decide(request, route, start, deadline, None)
            return review, verdict, in_one_piece(encode_response(review.uid, verdict))

        last_turn = deadline - WORK_SHARE * _timeout_in(request.raw_path)
        try:
            async with AsyncExitStack() as held, asyncio.timeout(deadline - time.monotonic()):
                body = await self._large.read(request, start, held, lambda: last_turn - time.monotonic())
                review, verdict = await self._decide(request, route, body, deadline, self._large.in_thread)
                return review, verdict, await write_in_pieces(request, encode_response(review.uid, verdict))
        except TimeoutError:
            raise _TooLate from None

    async def _decide(
        self,
        request: web.BaseRequest,
        route: str,
        body: bytes,
        deadline: float,
        offload: Callable[..., Awaitable[Any]] | None,
    ) -> tuple[Review, Verdict]:
        settings = self._reconciler.settings
        if settings is None:
            raise Refused(503, "the policy has not been read yet")
        review: Review = await offload(Review, body) if offload else Review(body)
        verdict: Verdict
        try:
            if route == "policy":
                verdict = await check_policy(review, settings, request.path.rpartition("/")[2], self._facts.discovery)
            else:
                deciding = decide(review, settings, _jobs_of(request.path), self._clock.now())
                look_up_seconds = (deadline - time.monotonic()) / 2
                verdict = await self._facts.run(deciding, lambda: look_up_seconds, offload)
        except RecursionError:
            raise BadReview("the body is nested too deeply") from None
        except Exception:
            review.validate_fields()
            raise
        return review, verdict
