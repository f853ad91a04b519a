"""Work that the owner has asked for, with its progress and, for a while, its result."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from fleet_memory.core.errors import NotFound
from fleet_memory.core.ids import new_id
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console.outcomes import Outcome

_AT_ONCE = 1.0
"""Seconds to wait for a task; one that finishes within them gets no progress page."""
_KEPT = 12
_KEPT_SECONDS = 3_600


@dataclass
class Task:
    title: str
    id: str = field(default_factory=new_id)
    done: int = 0
    total: int = 0
    outcome: Outcome | None = None
    finished: float = 0.0
    is_seen: bool = False


class Tasks:
    def __init__(self) -> None:
        self._tasks: dict[str, Task] = {}
        self._lock = threading.Lock()

    @property
    def running(self) -> list[Task]:
        return [task for task in list(self._tasks.values()) if task.outcome is None]

    @property
    def unseen(self) -> list[Task]:
        """Return the tasks that finished after the owner had left their page."""
        return [task for task in list(self._tasks.values()) if task.outcome and not task.is_seen]

    @property
    def stamp(self) -> str:
        return "".join(f"{task.id}{task.done}" for task in self.running)

    def start(self, title: str, work: Callable[[Progress], Outcome]) -> Task:
        task = Task(title)

        def progress(done: int, total: int) -> None:
            task.done, task.total = done, total

        def run() -> None:
            outcome = work(progress)
            task.finished, task.outcome = time.monotonic(), outcome

        with self._lock:
            self._tasks[task.id] = task
        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        thread.join(_AT_ONCE)
        task.is_seen = task.outcome is not None
        self._drop_old()
        return task

    def get(self, task_id: str) -> Task:
        self._drop_old()
        if task := self._tasks.get(task_id):
            return task
        raise NotFound("That preview or result is no longer kept. Start it again.")

    def drop_results(self) -> None:
        """Discard the finished tasks, whose results may quote text that has just been erased."""
        with self._lock:
            self._tasks = {task.id: task for task in self.running}

    def _drop_old(self) -> None:
        with self._lock:
            finished = [task for task in self._tasks.values() if task.outcome]
            for rank, task in enumerate(reversed(finished)):
                if rank >= _KEPT or time.monotonic() - task.finished > _KEPT_SECONDS:
                    del self._tasks[task.id]
