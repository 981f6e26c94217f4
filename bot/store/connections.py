"""How one process shares out the connections that it may open to PostgreSQL."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Connections:
    most: int = 40

    @property
    def queue(self) -> int:
        return max(2, self.most // 5)

    @property
    def worker(self) -> int:
        """DBOS's own, of which one only listens."""
        return max(3, min(6, self.most // 4))

    @property
    def tables(self) -> int:
        return self.most - self.queue - self.worker
