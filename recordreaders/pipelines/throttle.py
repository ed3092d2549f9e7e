"""Caps on a run's average rate."""

import math
import time


class Throttle:
    def __init__(self, records_per_second: float | None, bytes_per_second: float | None) -> None:
        self.records_per_second, self.bytes_per_second = records_per_second or math.inf, bytes_per_second or math.inf
        self._due = time.monotonic()

    def wait(self, records: int, size: int) -> None:
        """Until so many more are allowed."""
        self._due += max(records / self.records_per_second, size / self.bytes_per_second)
        if (early := self._due - time.monotonic()) > 0:
            time.sleep(early)
