"""A cap on the requests in flight to one model, which threads and event loops can wait on alike."""

import asyncio
import threading
from collections import deque
from concurrent.futures import Future


class Gate:
    """Lets `cap` requests through at a time, first come first served, and fewer while overloads continue."""

    def __init__(self, cap: int) -> None:
        self._cap = self._width = cap
        self._inside = 0
        self._overloaded = False
        self._waiting: deque[Future[None]] = deque()
        # Re-entrant, as the garbage collector may close a forgotten stream while its thread is in here.
        self._lock = threading.RLock()

    def enter(self, timeout: float | None) -> None:
        """Wait for a place, or raise TimeoutError."""
        if turn := self._queue():
            try:
                turn.result(timeout)
            except BaseException:
                self._give_up(turn)
                raise

    async def enter_async(self, timeout: float | None) -> None:
        if turn := self._queue():
            try:
                async with asyncio.timeout(timeout):
                    await asyncio.wrap_future(turn)
            except BaseException:
                self._give_up(turn)
                raise

    def leave(self, status: int | None = None) -> None:
        """Free a place. Each overload after the first in a row halves the width; a success adds one back."""
        with self._lock:
            if status == 529:
                if self._overloaded:
                    self._width = max(1, self._width // 2)
                self._overloaded = True
            elif status == 200:
                self._overloaded = False
                self._width = min(self._cap, self._width + 1)
            self._inside -= 1
            self._admit()

    def _queue(self) -> Future[None] | None:
        with self._lock:
            if self._inside < self._width and not self._waiting:
                self._inside += 1
                return None
            turn: Future[None] = Future()
            self._waiting.append(turn)
            self._admit()
            return turn

    def _admit(self) -> None:
        while self._waiting and self._inside < self._width:
            self._inside += 1
            turn = self._waiting.popleft()
            if turn.set_running_or_notify_cancel():
                turn.set_result(None)
            else:
                self._inside -= 1

    def _give_up(self, turn: Future[None]) -> None:
        if not turn.cancel():
            self.leave()
