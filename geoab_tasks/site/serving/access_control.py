"""The origin check and the rate limiter."""

import ipaddress
import re
import time
from collections import Counter
from collections.abc import Callable, Collection

MAX_TRACKED_CLIENTS = 500_000
WINDOW_SECONDS = 60


def is_origin_allowed(origin: str | None, host: str, allowed_origins: Collection[str]) -> bool:
    """Allow `allowed_origins`, non-browser clients (no origin), and same-origin loopback requests.

    The demo shop has the server's origin. Requiring a loopback `host` prevents DNS rebinding.
    """
    if origin is None or origin in allowed_origins:
        return True
    is_loopback = re.fullmatch(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", host)
    return bool(is_loopback) and origin == f"http://{host}"


class RateLimiter:
    """A fixed-window limiter. It keeps only hashes of addresses, in memory, for one window."""

    def __init__(
        self, requests_per_minute: int, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._limit, self._clock = requests_per_minute, clock
        self._request_counts: Counter[int] = Counter()
        self._window_end = clock() + WINDOW_SECONDS

    def try_acquire(self, address: str) -> bool:
        """Count a request from `address`, and return whether it is within the limit."""
        if self._clock() >= self._window_end or len(self._request_counts) >= MAX_TRACKED_CLIENTS:
            self._request_counts.clear()
            self._window_end = self._clock() + WINDOW_SECONDS
        client_hash = hash(_get_client_key(address))
        self._request_counts[client_hash] += 1
        return self._request_counts[client_hash] <= self._limit


def _get_client_key(address: str) -> object:
    """Return the IPv4 address or the IPv6 /64 prefix, since one subscriber has a whole /64."""
    if ":" not in address:
        return address
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:  # X-Forwarded-For may contain any text.
        return address
    return parsed.ipv4_mapped or parsed.packed[:8]
