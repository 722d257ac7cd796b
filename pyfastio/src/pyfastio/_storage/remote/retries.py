"""When a request that has failed is made again."""

import asyncio
import itertools
import random
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeVar

from .failures import StatusError, explained, may_pass

_T = TypeVar("_T")

_MOST_DOUBLINGS = 7


class Rules(NamedTuple):
    attempts: int
    first_backoff_seconds: float
    give_up_seconds: float


class Retries:
    """Makes the attempts of one client, a limited number at a time, on its event loop."""

    def __init__(self, concurrency: int) -> None:
        self._slots = asyncio.Semaphore(concurrency)
        self._not_before = 0.0  # A server's wish for a pause holds for every request.

    async def run(self, url: str, attempt: Callable[[], Awaitable[_T]], rules: Rules) -> _T:
        """The result of the first attempt that succeeds, or else an error for the user."""
        faults, deadline = 0, None
        for attempts in itertools.count(1):
            try:
                async with self._slots:
                    while (pause := self._not_before - time.monotonic()) > 0:
                        await asyncio.sleep(pause)
                    deadline = deadline or time.monotonic() + rules.give_up_seconds
                    return await attempt()
            except Exception as error:
                left = (deadline or 0) - time.monotonic()
                refusal = error if isinstance(error, StatusError) else None
                asked = refusal.retry_after if refusal else None
                # A server that limits our rate is at no fault, so only the deadline counts.
                faults += asked is None and not (refusal and refusal.status == 429)
                if not may_pass(error) or faults >= rules.attempts or left <= 0:
                    raise explained(url, error, attempts) from None
                if asked and asked > left:
                    wish = f", and the server asks for a wait of {asked:.0f} s"
                    raise explained(url, error, attempts, wish) from None
                self._not_before = max(self._not_before, time.monotonic() + (asked or 0))
            longest = rules.first_backoff_seconds * 2 ** min(attempts - 1, _MOST_DOUBLINGS)
            await asyncio.sleep(min(random.uniform(longest / 2, longest), left))
        raise AssertionError
