"""The `TaskContext` that a task sees."""

import functools
import threading
from collections.abc import Callable
from decimal import Decimal

from pyspark.taskcontext import TaskContext

# The stage, the partition, the attempt's id and the local properties.
Task = tuple[int, int, int, list[tuple[str, str]]]
Publish = Callable[[TaskContext | None], None]

_local = threading.local()


def context(task: Task) -> TaskContext:
    stage, partition, attempt, properties = task
    # The constructor gives the process's one instance, and inline tasks need one each.
    made = object.__new__(TaskContext)
    vars(made).update(
        _stageId=stage,
        _partitionId=partition,
        _attemptNumber=0,
        _taskAttemptId=attempt,
        _cpus=1,
        _cpuAmount=Decimal(1),
        _resources={},
        _localProperties=dict(properties),
    )
    return made


def in_process(current: TaskContext | None) -> None:
    """Have `TaskContext.get()` give this on every thread, as in Spark's workers."""
    TaskContext._taskContext = current


def in_thread(current: TaskContext | None) -> None:
    """Have `TaskContext.get()` give this on the calling thread alone."""
    _look_in_thread_first()
    _local.context = current


@functools.cache
def _look_in_thread_first() -> None:
    def get(cls: type[TaskContext]) -> TaskContext | None:
        return getattr(_local, "context", None) or cls._taskContext

    TaskContext.get = classmethod(get)  # type: ignore[assignment, method-assign]
