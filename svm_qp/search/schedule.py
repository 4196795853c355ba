"""Run a search's trials on this machine's threads, or through joblib, with few Gram matrices alive at a time."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from joblib import effective_n_jobs
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed

from svm_qp.kernels import Kernel
from svm_qp.search.scoring import Result
from svm_qp.search.shared import SharedKernel
from svm_qp.search.trials import Job, Trial
from svm_qp.support.threads import cores

STORED_BYTES = 2.6e9  # for Gram matrices, in each process
MOST_IN_TASK = 10  # trials. More would save little, and hold up the progress bar.

Numbered = list[tuple[int, Trial]]


def run_trials(job: Job, trials: list[Trial], n_jobs: int | None, count: Callable[[int], None]) -> list[list[Result]]:
    """Each trial's results. `count` is told of fits as they end."""
    by_name: dict[str, tuple[Kernel, Numbered]] = {}  # A user's function need not be hashable.
    for number, trial in enumerate(trials):
        kernel = job.kernel_of(trial)
        by_name.setdefault(repr(kernel), (kernel, []))[1].append((number, trial))
    groups = list(by_name.values())[::-1]  # A large γ takes longest, and so should not come last.
    jobs = effective_n_jobs(n_jobs)
    if jobs == 1:
        results = _run_here(job, groups, count)
        return [results[number] for number in range(len(trials))]
    tasks = _tasks(groups, jobs, MOST_IN_TASK if job.shares_work and job.parts.places == 1 else 1)
    results = {}
    for some in Parallel(n_jobs, return_as="generator_unordered")(delayed(_run_here)(job, [task]) for task in tasks):
        results |= some
        count(len(some) * len(job.Cs))
    return [results[number] for number in range(len(trials))]


def _tasks(groups: list[tuple[Kernel, Numbered]], jobs: int, most: int) -> Iterator[tuple[Kernel, Numbered]]:
    """Each task makes its own Gram matrix. So only the last few kernels are split, to keep all workers busy."""
    left_over = len(groups) % jobs
    for place, (kernel, numbered) in enumerate(groups):
        parts = math.ceil(jobs / left_over) if place >= len(groups) - left_over else 1
        size = min(math.ceil(len(numbered) / parts), most)
        yield from ((kernel, numbered[start : start + size]) for start in range(0, len(numbered), size))


def _run_here(
    job: Job, groups: list[tuple[Kernel, Numbered]], count: Callable[[int], None] = lambda fits: None
) -> dict[int, list[Result]]:
    settings = get_config()  # which belong to the thread

    def run(place: int) -> list[Result]:
        (_, trial, shared), queue[place] = queue[place], None  # The last trial of a kernel lets go of its matrix.
        with config_context(**settings):
            results = job.run(trial, shared)
        count(len(results))
        return results

    with cores.held():
        queue: list[Any] = []
        for kernel, numbered in groups:
            sharing = len(numbered) if job.parts.places == 1 else 1
            shared = SharedKernel(kernel, STORED_BYTES / min(cores.count, math.ceil(cores.count / sharing) + 1))
            queue += [(number, trial, shared) for number, trial in numbered]
        del shared
        if len(groups) > 1:  # so that a second thread makes the next matrix, and does not wait for the first
            queue.insert(1, queue.pop(len(groups[0][1])))
        numbers = [number for number, *_ in queue]
        found = cores.map(run, len(queue)) if job.shares_work else [run(place) for place in range(len(queue))]
    return dict(zip(numbers, found, strict=True))
