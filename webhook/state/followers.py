"""Each follower says, in a shared ConfigMap, what it follows and what it cannot. `fieldguard status` reads it."""

from datetime import datetime

import msgspec

from webhook.state.heartbeats import HeartbeatStore

ACCOUNT = "fieldguard-follower"
AGGREGATION_LABEL = "fieldguard.io/aggregate-to-follower"
FORMAT = 1


class FollowerReport(msgspec.Struct, frozen=True, rename="camel", kw_only=True):
    version: int = FORMAT
    release: str
    policy: str
    closed_types: dict[str, int]
    """Those that it cannot watch, read or patch, each with the API server's status code."""
    time: datetime


FOLLOWERS = HeartbeatStore("fieldguard-followers", FollowerReport, FORMAT)
