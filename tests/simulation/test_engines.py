import multiprocessing
import os
import random
import secrets
import signal
import threading
import time
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from distributed import Client, LocalCluster
from simulators import CRITERION, assert_identical, ring, run, walk

import certimdp as cm
from certimdp.simulation.execution.engines import LocalPool
from certimdp.simulation.failures import SimulatorError

LOOPBACK = {
    "host": "127.0.0.1",
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}


def mixed(state, action, rng):
    successor, reward = walk(state, action, rng)
    return successor, reward * random.random()


def learn(simulator, **options):
    return cm.learn(simulator, CRITERION, budget=6000, seed=3, **options)


def dying_once(marker, fresh=False):
    """Kills the first worker that draws a certain number."""
    calls = iter(range(10**9))

    def step(state, action, rng):
        outcome = (0, secrets.randbelow(10**6) / 10**6) if fresh else mixed(state, action, rng)
        if fresh and next(calls) < 100:  # The trial calls pass.
            return outcome
        if 0.5 < outcome[1] < 0.51 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return outcome

    return ring(step)


@pytest.fixture(scope="module")
def alone():
    return learn(ring(mixed))


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, dashboard_address=None, **LOOPBACK
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_a_killed_local_worker_costs_only_a_retry(alone, tmp_path):
    result = learn(dying_once(tmp_path / "died"), workers=2)
    assert_identical(alone, result)
    assert any("failed calls were made again" in line for line in result.assumptions)
    assert (tmp_path / "died").exists()


def test_a_killed_dask_worker_costs_only_a_retry(alone, client, tmp_path):
    assert_identical(alone, learn(dying_once(tmp_path / "died"), executor=client))
    assert (tmp_path / "died").exists()


@pytest.mark.parametrize("engine", ["workers", "executor"])
def test_a_death_is_not_sampled_around_with_fresh_randomness(client, tmp_path, engine):
    options = {engine: client if engine == "executor" else 2}
    with pytest.raises(SimulatorError, match="cannot be made again") as caught:
        learn(dying_once(tmp_path / "died", fresh=True), **options)
    assert caught.value.samples.owed is not None


def test_dask_as_a_plain_executor(alone, client):
    assert_identical(alone, learn(ring(lambda *call: mixed(*call)), executor=client.get_executor()))


def test_the_command_takes_a_scheduler(client):
    from typer.testing import CliRunner

    from certimdp.cli.app import app

    command = "learn example:riverswim --average --budget 2000 --seed 1 --json"
    here = CliRunner().invoke(app, command)
    there = CliRunner().invoke(app, f"{command} --scheduler {client.scheduler.address}")
    assert (there.exit_code, there.stdout) == (0, here.stdout)


class Shipped:
    """Leaves a line in a file whenever a copy of it is made."""

    def __init__(self, path):
        self.path = path

    def __setstate__(self, state):
        self.path = state["path"]
        with open(self.path, "a") as file:
            print(os.getpid(), file=file)

    def __call__(self, state, action, rng):
        return mixed(state, action, rng)


def test_the_simulator_is_shipped_once_per_worker(alone, tmp_path):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert_identical(alone, learn(ring(Shipped(str(tmp_path / "copies"))), executor=pool))
        with pytest.raises(SimulatorError, match="ZeroDivisionError") as caught:
            run(ring(lambda s, a, rng: (0, 1 // (s < 2 or rng.random() > 0.01))), executor=pool)
        assert caught.value.samples.calls > 1900
        assert "Traceback" in caught.value.__notes__[0]
        with pytest.raises(SimulatorError, match="A worker died"):
            run(ring(lambda *_: os._exit(1)), executor=pool)
    workers = (tmp_path / "copies").read_text().split()
    assert len(workers) == len(set(workers))


def test_outcomes_that_take_longer_are_not_left_out():
    def slow_when_lucky(state, action, rng):
        outcome = walk(state, action, rng)
        time.sleep(0.02 * (outcome[1] > 0.97))
        return outcome

    with ThreadPoolExecutor(4) as threads:
        assert_identical(run(ring(), 200), run(ring(slow_when_lucky), 200, executor=threads))


class Scratch:
    def step(self, state, action, rng):
        self.state = state
        time.sleep(0)
        return walk(self.state, action, rng)


def test_threads_do_not_share_a_simulators_scratch_variables():
    with ThreadPoolExecutor(4) as threads:
        assert_identical(run(ring()), run(ring(Scratch().step), executor=threads))


def test_what_cannot_be_sent_says_so():
    lock = threading.Lock()
    with pytest.raises(cm.CertimdpError, match="cannot be sent to workers"):
        run(ring(lambda *call: lock and walk(*call)), workers=2)


@pytest.mark.parametrize("options", [{"workers": 0}, {"workers": 1.5}, {"executor": "dask"}])
def test_bad_engines_are_refused(options):
    with pytest.raises(cm.CertimdpError, match="must be"):
        run(ring(), **options)


def test_local_workers_are_closed_with_no_job_cancelled(monkeypatch):
    """A cancelled job makes loky raise in its own thread, and leave the workers alive."""
    done, waiting = Future(), Future()
    done.set_result("counts")
    futures = iter([done, waiting])
    executor = SimpleNamespace(submit=lambda *_: next(futures))
    monkeypatch.setattr(LocalPool, "_start", lambda pool: setattr(pool, "executor", executor))
    deliveries = LocalPool(ring(walk).source, 2).map(print, iter([(), ()]))
    assert next(deliveries) == "counts"
    deliveries.close()
    assert not waiting.cancelled()
