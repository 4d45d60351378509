"""A list of what has happened, which keeps only its newest items and has several readers."""

import itertools
import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item")
Bookmark = tuple[int, int]  # Which journal, since which clearing; and how many items it had had.

_editions = itertools.count()


class Journal(Generic[Item]):
    def __init__(self, most_items: int | None) -> None:
        self.on_add: Callable[[Item], None] = lambda item: None
        self._items: deque[Item] = deque(maxlen=most_items)
        self._lock = threading.Lock()
        self.clear()

    def __iter__(self) -> Iterator[Item]:
        return iter(self.since(None)[0])

    def add(self, item: Item) -> None:
        with self._lock:
            self._items.append(item)
            self._added += 1
        self.on_add(item)

    def clear(self) -> None:
        with self._lock:
            self._items.clear()
            self._edition, self._added = next(_editions), 0

    def since(self, bookmark: Bookmark | None) -> tuple[list[Item], bool, Bookmark]:
        """The items after `bookmark`, whether they replace all before them, and a new bookmark."""
        with self._lock:
            is_fresh = bookmark is None or bookmark[0] != self._edition
            unread = self._added - (bookmark[1] if bookmark and not is_fresh else 0)
            items = [*itertools.islice(reversed(self._items), unread)][::-1]
            return items, is_fresh, (self._edition, self._added)
