"""How long to wait before trying again."""

import random
from typing import NamedTuple

from webhook.kube.client import ApiError, ClusterError


class Backoff(NamedTuple):
    """The wait doubles with each failure in a row. It is a little random, so that retries spread out."""

    first: float
    longest: float

    def seconds(self, failures: int, error: ClusterError | None = None) -> float:
        """`failures` counts from 1. A busy API server's `Retry-After` is never cut short."""
        due: float = min(self.first * 2 ** min(failures - 1, 30), self.longest)
        return max(due * random.uniform(0.7, 1), error.retry_after if isinstance(error, ApiError) else 0)
