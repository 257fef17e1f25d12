import os
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import reidlib
from reidlib import Pipeline
from reidlib.core import scoring as relevance
from reidlib.engine import devices, space, threads
from reidlib.engine import neighbours as sparse
from reidlib.engine.threads import in_parallel
from reidlib.methods.rerankers import RERANKERS
from tests.methods.test_methods import matrix

METHODS = [Pipeline(), Pipeline(adapt=3, average=4), *(Pipeline(rerank=name) for name in RERANKERS)]


@pytest.fixture
def with_cores(monkeypatch):
    """Pieces so small that a few hundred images make many, and a function that sets the number of threads."""
    small = [
        (devices, "TILE", 37),
        (space, "STRIP_ROWS", 7),
        (sparse, "ROWS_AT_ONCE", 29),
        (relevance, "BLOCK_ENTRIES", 999),
    ]
    for module, name, value in small:
        monkeypatch.setattr(module, name, value)
    return lambda count: monkeypatch.setattr(threads, "cores", lambda: count)


def blas_threads():
    return [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]


@pytest.mark.parametrize("pipeline", METHODS, ids=lambda pipeline: pipeline.flags)
def test_the_bits_are_the_same_at_any_thread_count(small, with_cores, pipeline):
    found = []
    for count in (1, 2, 16):
        with_cores(count)
        scores = pipeline.evaluate(small, top=3, open_set=True)
        found.append([matrix(pipeline, small), scores.match_ranks, scores.match_rows, scores.top, scores.thresholds])
    np.testing.assert_equal(found[1:], found[:1] * 2)


def test_ties_go_to_the_earlier_image_whichever_thread_comes_first(with_cores):
    features = np.random.default_rng(0).integers(3, size=(300, 2))
    with_cores(1)
    alone = reidlib.rerank(features[:50], features[50:])
    with_cores(16)
    np.testing.assert_array_equal(reidlib.rerank(features[:50], features[50:]), alone)


def test_pieces_run_side_by_side_with_blas_on_one_thread(with_cores):
    with_cores(3)
    meeting = threading.Barrier(3, timeout=30)
    found = in_parallel(lambda item: (meeting.wait(), item, set(threads._blas_threads()))[1:], range(6))
    assert found == [(item, {1}) for item in range(6)]


def test_blas_is_restored_when_the_first_of_two_callers_ends_first():
    first_inside, second_inside, first_done = threading.Event(), threading.Event(), threading.Event()

    def first():
        in_parallel(lambda _: (first_inside.set(), second_inside.wait(30)), [0])
        first_done.set()

    def second():
        first_inside.wait(30)
        in_parallel(lambda _: (second_inside.set(), first_done.wait(30)), [0])

    script_threads = blas_threads()
    with ThreadPoolExecutor(2) as callers:  # whose threads live on, and so keep what they own
        for call in [callers.submit(first), callers.submit(second)]:
            call.result()
        assert blas_threads() == script_threads


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_a_child_runs_although_another_thread_was_inside():
    script = """if True:
        import os, signal, threading, numpy as np, reidlib
        x = np.random.default_rng(0).random((400, 8))

        def for_ever():
            while True:
                reidlib.rerank(x)

        threading.Thread(target=for_ever, daemon=True).start()
        for _ in range(25):
            if not os.fork():
                signal.alarm(60)
                reidlib.rerank(x[:50])
                os._exit(0)
            assert os.wait()[1] == 0
        os._exit(0)
    """
    subprocess.run([sys.executable, "-c", script], check=True, timeout=300)


@pytest.mark.parametrize("limit", [1, 2])
def test_the_callers_blas_settings_hold_between_blocks_and_after_an_error(small, with_cores, limit):
    with_cores(2)
    with threadpool_limits(limit):
        before = blas_threads()
        for _ in reidlib.rerank_blocks(small.query.features, small.gallery.features):
            assert blas_threads() == before
        with pytest.raises(ZeroDivisionError):
            in_parallel(lambda item: 1 / item, range(9))
        assert blas_threads() == before


def test_the_callers_numpy_buffer_keeps_its_size(small, with_cores):
    with_cores(1)
    before = np.getbufsize()
    reidlib.rerank(small.query.features, small.gallery.features)
    assert np.getbufsize() == before


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 1])
@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (4, 8), (37, 53)])
def test_true_places_are_those_of_flatnonzero(shape, share):
    mask = np.random.default_rng(0).random(shape) < share
    for layout in (mask, mask.T):
        assert devices.HOST.true_places(layout).tolist() == np.flatnonzero(layout).tolist()


def test_limits_on_threads_are_heeded(monkeypatch):
    monkeypatch.setattr(threads, "_cpu_count", lambda: 8)
    monkeypatch.setattr(threads, "_blas_threads", lambda: [6])
    for asked, expected in {"3": 3, "4,2": 4, "64": 6, "": 6, "0": 6, "many": 6}.items():
        monkeypatch.setenv("OMP_NUM_THREADS", asked)
        assert threads.cores() == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no affinity")
def test_affinity_is_heeded():
    pinning = "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    script = f"import os, reidlib.engine.threads as t; {pinning}; print(t.cores())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1\n"


def test_an_interruption_starts_no_further_pieces(with_cores, request):
    with_cores(2)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    started = []

    def work(item):
        started.append(item)
        if item == 20:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.01)

    with pytest.raises(KeyboardInterrupt):
        in_parallel(work, range(1000))
    assert len(started) < 40
    assert not any(thread.name.startswith(threads.__name__) for thread in threading.enumerate())


def test_memory_is_bounded_at_64_threads(monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: 64)
    monkeypatch.setattr(threads, "WORKING_BYTES", 2**26)
    features, ids = np.random.default_rng(0).standard_normal((8000, 4), np.float32), np.arange(8000) // 4
    features += 9 * features[4 * ids]
    tracemalloc.start()
    reidlib.evaluate(reidlib.rerank_blocks(features), ids)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * threads.WORKING_BYTES  # the matrix would take four times as much


def test_a_callers_mask_is_asked_in_order_and_on_the_callers_thread(small, with_cores):
    with_cores(4)
    asked = []

    def ignore(rows):
        asked.extend((row, threading.current_thread()) for row in rows)
        return np.zeros((len(rows), len(small.gallery)), bool)

    Pipeline().evaluate(small, ignore=ignore)
    assert asked == [(row, threading.current_thread()) for row in range(len(small.query))]


def test_a_long_job_logs_the_time_left_and_a_short_one_nothing(capsys, monkeypatch):
    in_parallel(time.sleep, [0.001] * 5, "Short")
    monkeypatch.setattr(threads, "QUIET_SECONDS", 0.001)
    in_parallel(time.sleep, [0.11] * 5, "Long")
    said = capsys.readouterr().err
    assert ("Short" in said, said.count("Long: "), "\r" in said) == (False, 1, False)
    assert said.endswith(" left\n")
