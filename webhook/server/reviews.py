"""The admission endpoint: parse, decide, respond, record.

Our own fault is a 500 and an overload a 503, so the failure policy decides. Only an answer that went out is recorded.
"""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import lru_cache
from typing import Any, NamedTuple

from aiohttp import web

from webhook.admission.response import encode_response
from webhook.admission.review import BadReview, Review
from webhook.admission.verdict import Job, Verdict
from webhook.decision.decide import decide
from webhook.kube.clock import Clock
from webhook.lookups.resolver import Resolver
from webhook.registration.paths import jobs_of, split_path
from webhook.registration.webhooks import NAME, PROBE_NAME, TIMEOUT_SECONDS
from webhook.server.large import LargeReviews
from webhook.server.memory_budget import OverBudget
from webhook.server.metrics import ShedReason
from webhook.server.policy_check import check_policy
from webhook.server.reconciler import Reconciler
from webhook.server.telemetry import Telemetry
from webhook.server.transport import SMALL_BODY, Refused, in_one_piece, read_start, write_in_pieces

WORK_SHARE = 0.25
"""A review stops waiting for memory when only this much of its caller's time is left."""

_TIMEOUT = re.compile(r"[?&]timeout=([0-9]{1,6})(m?s)(?:&|$)")


class _TooLate(Exception):
    pass


class _Call(NamedTuple):
    """What a request's path and query say."""

    route: str
    secret: str
    jobs: frozenset[Job]
    policy: str
    """On the route `/policy`, the digest of the registered policy."""
    timeout: float
    """The seconds that the API server will wait. It rounds them up to a whole number."""


@lru_cache(maxsize=64)
def _call_to(target: str) -> _Call:
    route, secret, rest = split_path(target.partition("?")[0])
    given = _TIMEOUT.search(target)
    timeout = min(int(given[1]) / (1000 if given[2] == "ms" else 1), 30) if given else TIMEOUT_SECONDS
    return _Call(route, secret, jobs_of(rest), rest.rpartition("/")[2], timeout)


def _is_gone(request: web.BaseRequest) -> bool:
    transport = request.transport
    return transport is None or transport.is_closing()


class Reviews:
    def __init__(self, reconciler: Reconciler, resolver: Resolver, telemetry: Telemetry, clock: Clock) -> None:
        self._clock = clock
        self._reconciler = reconciler
        self._resolver = resolver
        self._telemetry = telemetry
        self._large = LargeReviews()

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        began = time.monotonic()
        call, callers = _call_to(request.raw_path), self._reconciler.callers
        if call.route not in ("/mutate", "/policy"):
            return self._refuse(404, "reviews go to /mutate", "malformed", began)
        if not (callers.knows(call.secret) or await callers.knows_after_reading(call.secret)):
            return self._refuse(403, "only the API server may call, at the registered path", "forbidden", began)
        deadline = began + call.timeout
        decided = None
        try:
            review, verdict, response = await self._answer(request, call, deadline)
            if call.route == "/policy" and self._is_own_probe(review):
                self._reconciler.secret_rotation.probe_connection = request.transport
                return response
            result = "denied" if verdict.denial is not None else "patched" if verdict.patch else "allowed"
            decided = (review, verdict) if verdict.findings else None
        except asyncio.CancelledError:
            self._shed("caller-gone")
            raise
        except ConnectionError:
            return self._shed("caller-gone")
        except OverBudget:
            return self._shed("no-room")
        except _TooLate:
            return self._shed("too-late")
        except (Refused, BadReview) as refusal:
            if _is_gone(request):
                return self._shed("caller-gone")
            status = refusal.status if isinstance(refusal, Refused) else 400
            self._telemetry.findings.note_unanswered()
            return self._refuse(status, str(refusal), "malformed" if status < 500 else "error", began)
        except Exception as error:
            result, response = "error", web.Response(status=500, text="fieldguard failed; its log says where\n")
            self._telemetry.log.bug("review failed", error)
            self._telemetry.findings.note_unanswered()
        now = time.monotonic()
        # Nothing waits between these two checks and the write of the response.
        if not response.prepared and _is_gone(request):
            return self._shed("caller-gone")
        if not response.prepared and response.status == 200 and now > deadline:
            return self._shed("too-late")
        self._telemetry.note((result, now - began, decided))
        if decided is not None and len(review.body) > SMALL_BODY:
            self._telemetry.catch_up()  # Its memory has been given back, so it must not be kept.
        return response

    def _is_own_probe(self, review: Review) -> bool:
        return review.name == PROBE_NAME and review.user == f"system:serviceaccount:{review.namespace}:{NAME}"

    def _refuse(self, status: int, cause: str, result: str, began: float) -> web.Response:
        self._telemetry.log.seldom("warning", f"request refused with {status}", error=cause)
        self._telemetry.note((result, time.monotonic() - began, None))
        return web.Response(status=status, text=f"{cause}\n")

    def _shed(self, reason: ShedReason) -> web.Response:
        if reason != "no-room":
            self._reconciler.secret_rotation.has_lost_call = True
        self._telemetry.note_shed(reason)
        return web.Response(status=503, text="fieldguard is overloaded, and could not answer in time\n")

    async def _answer(
        self, request: web.BaseRequest, call: _Call, deadline: float
    ) -> tuple[Review, Verdict, web.StreamResponse]:
        if request.method != "POST":
            raise Refused(405, "a review is a POST")
        start = await read_start(request)
        if len(start) <= SMALL_BODY and request.content.at_eof():
            review, verdict = await self._decide(call, start, deadline, None)
            return review, verdict, in_one_piece(encode_response(review.uid, verdict))

        last_turn = deadline - WORK_SHARE * call.timeout
        try:
            async with AsyncExitStack() as held, asyncio.timeout(deadline - time.monotonic()):
                body = await self._large.read(request, start, held, lambda: last_turn - time.monotonic())
                review, verdict = await self._decide(call, body, deadline, self._large.in_thread)
                return review, verdict, await write_in_pieces(request, encode_response(review.uid, verdict))
        except TimeoutError:
            raise _TooLate from None

    async def _decide(
        self,
        call: _Call,
        body: bytes,
        deadline: float,
        offload: Callable[..., Awaitable[Any]] | None,
    ) -> tuple[Review, Verdict]:
        settings = self._reconciler.settings
        if settings is None:
            raise Refused(503, "this replica has no policy to go by")
        review: Review = await offload(Review, body) if offload else Review(body)
        verdict: Verdict
        try:
            if call.route == "/policy":
                verdict = await check_policy(review, settings, call.policy, self._resolver.discovery)
            else:
                deciding = decide(review, settings, call.jobs, self._clock.now())
                look_up_seconds = (deadline - time.monotonic()) / 2
                verdict = await self._resolver.run(deciding, lambda: look_up_seconds, offload)
        except RecursionError:
            raise BadReview("the body is nested too deeply") from None
        except Exception:
            review.validate_fields()
            raise
        return review, verdict
