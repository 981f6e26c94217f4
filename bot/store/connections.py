"""Divides a process's PostgreSQL connections among the queue, the worker and the tables."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Connections:
    most: int = 40

    @property
    def queue(self) -> int:
        return max(2, self.most // 5)

    @property
    def worker(self) -> int:
        """Return the size of DBOS's own pool, in which one connection only listens."""
        return max(3, min(6, self.most // 4))

    @property
    def tables(self) -> int:
        return self.most - self.queue - self.worker
