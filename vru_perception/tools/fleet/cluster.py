"""Runs a fleet's jobs on Dask: a cluster of our own on loopback, or one that is running."""

import logging
import signal
import sys
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from tempfile import TemporaryDirectory

import dask
from dask.system import CPU_COUNT
from distributed import Client, Future, KilledWorker, LocalCluster, as_completed
from distributed.system import MEMORY_LIMIT

from vru_perception.base.errors import UserError
from vru_perception.tools.fleet.job import Job
from vru_perception.tools.report.summary import Drive

LOOPBACK = "127.0.0.1"
CONNECT_S = 10
# Room for the models, and for the frames of several large cameras.
WORKER_BYTES = 2**30
_LOCAL_CONFIG = {
    # Dask opens its HTTP ports whatever it is told, so they are left with nothing to serve.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.scheduler.allowed-failures": 1,
    "distributed.worker.profile.enabled": False,
}


def run_jobs(
    jobs: Sequence[Job], scheduler: str | None, workers: int | None
) -> Generator[Drive, None, None]:
    """Gives each job's drive as it ends. Close the iterator to stop the rest."""
    with ExitStack() as stack:
        if scheduler:
            client, threads = stack.enter_context(_connect(scheduler)), 1
        else:
            count = min(len(jobs), workers or min(CPU_COUNT, MEMORY_LIMIT // WORKER_BYTES) or 1)
            client, threads = _start_local(stack, count), max(CPU_COUNT // count, 1)

        def submit(job: Job) -> Future:
            return client.submit(_replay, job, threads, pure=False)

        futures, suspects = {submit(job): job for job in jobs}, []
        for future in as_completed(futures, loop=client.loop):
            if future.status == "error" and isinstance(future.exception(), KilledWorker):
                suspects.append(futures[future])
            else:
                yield _result(future, futures[future])
            # Dask would run it again, should the worker that holds the result die.
            future.release()
        # Dask blames a death on every bag that waited at that worker, so each gets a turn alone.
        for job in suspects:
            yield _result(submit(job), job)


def _replay(job: Job, threads: int) -> Drive:
    return job.run(threads)


def _result(future: Future, job: Job) -> Drive:
    try:
        drive: Drive = future.result()
    except KilledWorker:
        cause = "Every worker that took this bag died; if memory ran out, use fewer workers."
    except (UserError, OSError) as error:
        cause = str(error)
    except CancelledError:
        cause = "The cluster dropped this bag or went away; run the command again."
    except Exception as error:
        cause = f"The replay failed on its worker with {error!r}."
    else:
        return drive
    return Drive(job.out.name, error=cause)


def _connect(address: str) -> Client:
    try:
        client = Client(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise UserError(f"Cannot use the Dask scheduler at {address}: {error}") from error
    if not client.nthreads():
        print(f"Waiting for a worker to join {address}.", file=sys.stderr)
    return client


@contextmanager
def _holding_ctrl_c() -> Iterator[None]:
    """Workers inherit the mask. Else Ctrl-C would kill each with a traceback, and Dask retry."""
    # As it starts, this helper of multiprocessing unblocks the signal.
    resource_tracker.ensure_running()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


@_holding_ctrl_c()
def _start_local(stack: ExitStack, count: int) -> Client:
    scratch = stack.enter_context(TemporaryDirectory(prefix="vru_perception_"))
    stack.enter_context(dask.config.set(_LOCAL_CONFIG | {"temporary-directory": scratch}))
    cluster = LocalCluster(
        n_workers=count,
        threads_per_worker=1,
        processes=True,
        host=LOOPBACK,
        # Dask's default is port 8787 of every interface.
        dashboard_address=f"{LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
        # Dask has nothing of ours to spill, and would only pause a worker for good.
        memory_limit=0,
        silence_logs=logging.CRITICAL,
    )
    return stack.enter_context(Client(stack.enter_context(cluster), set_as_default=False))
