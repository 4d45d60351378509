"""Schedules straight code."""

from collections import Counter
from collections.abc import Sequence

from helia_aot.targets.helium.scheduling.steps import Step, after_issuing
from helia_aot.targets.helium.timing import Pipeline


class Block:
    """Straight code, and which steps must follow which."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = steps
        self.followers: list[set[int]] = [set() for _ in steps]
        writer: dict[str, int] = {}
        readers: dict[str, list[int]] = {}
        for index, step in enumerate(steps):
            for name in step.reads | step.writes:
                if name in writer:
                    self.followers[writer[name]].add(index)
            for name in step.writes:
                for reader in readers.pop(name, ()):
                    self.followers[reader].add(index)
                writer[name] = index
            for name in step.reads - step.writes:
                readers.setdefault(name, []).append(index)

    def delay(self, index: int, follower: int) -> int:
        """The least cycles from the start of a step to that of its follower."""
        cost, other = self.steps[index].costs[-1], self.steps[follower].costs[0]
        feeds = not set(cost.writes).isdisjoint(other.reads)
        return max(cost.latency if feeds else 1, cost.hold * (cost.pipe == other.pipe))

    def urgencies(self) -> list[int]:
        """The cycles that must pass between each step and the end."""
        urgency = [0] * len(self.steps)
        for index in reversed(range(len(self.steps))):
            waits = (self.delay(index, other) + urgency[other] for other in self.followers[index])
            urgency[index] = max(waits, default=0)
        return urgency

    def schedule(self, priorities: Sequence[float], pipeline: Pipeline) -> list[int]:
        """Always issues what can start soonest, and of those the one with the highest priority."""

        def preference(index: int) -> tuple[int, float, int]:
            start = max(pipeline.now, pipeline.ready(self.steps[index].costs[0]))
            return start, -priorities[index], index

        waiting = Counter(follower for followers in self.followers for follower in followers)
        ready = [index for index in range(len(self.steps)) if not waiting[index]]
        order = []
        while ready:
            order.append(min(ready, key=preference))
            ready.remove(order[-1])
            after_issuing([self.steps[order[-1]]], pipeline)
            for follower in self.followers[order[-1]]:
                waiting[follower] -= 1
                if not waiting[follower]:
                    ready.append(follower)
        return order
