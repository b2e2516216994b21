"""The due configs of a pass, in an order that puts dependencies first."""

import heapq
from collections.abc import Iterable, Iterator

from keel.reconcile.job import Job
from keel.reconcile.select.dependencies import Dependencies


class Queue:
    def __init__(self, dependencies: Dependencies) -> None:
        self._dependencies = dependencies
        self._jobs: dict[str, Job] = {}
        self._unfinished: set[str] = set()
        self._untried: list[tuple[int, str]] = []  # A heap of those not known to wait for another, by position.
        self._waiting_for: dict[str, list[tuple[int, str]]] = {}

    def __iter__(self) -> Iterator[Job]:
        return iter(self._jobs.values())

    def __bool__(self) -> bool:
        return bool(self._jobs)

    def get(self, key: str) -> Job | None:
        return self._jobs.get(key)

    def add(self, jobs: Iterable[Job]) -> None:
        self._jobs |= {job.key: job for job in jobs}
        self._unfinished.update(self._jobs)
        self._untried, self._waiting_for = list(enumerate(self._jobs)), {}

    def first_free(self) -> Job | None:
        """Return the first job whose dependencies in this pass have all finished."""
        while self._untried:
            _, key = self._untried[0]
            first = next((each for each in self._dependencies.of(key) if each in self._unfinished), None)
            if key in self._jobs and first is None:
                return self._jobs[key]
            passed_over = heapq.heappop(self._untried)
            if first:
                self._waiting_for.setdefault(first, []).append(passed_over)
        return None

    def take(self, job: Job) -> None:
        del self._jobs[job.key]

    def finish(self, job: Job) -> None:
        self._unfinished.discard(job.key)
        for each in self._waiting_for.pop(job.key, ()):
            heapq.heappush(self._untried, each)
