"""A set that a search of hours cannot fill."""

from collections.abc import Hashable

CAPACITY = 20_000


class Seen:
    """It holds at least the last `capacity` keys that were added, and at most twice as many."""

    def __init__(self, capacity: int = CAPACITY) -> None:
        self.capacity, self._new, self._old = capacity, set[Hashable](), set[Hashable]()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._new or key in self._old

    def add(self, key: Hashable) -> bool:
        """Whether it was new."""
        is_new = key not in self
        self._new.add(key)
        if len(self._new) >= self.capacity:
            self._new, self._old = set(), self._new
        return is_new
