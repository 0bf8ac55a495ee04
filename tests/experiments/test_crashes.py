"""Processes that are killed, run out of disk, or share a store."""

import contextlib
import json
import sqlite3
import sys

import pytest

import streamlb as sl
from tests.experiments.subjects import Signs, Sum, assert_same, output, start

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, signals and file size limits")

# One interpreter imports and compiles, and forks a child for each run, since twenty new interpreters would be slow.
SCRIPT = """
import json, multiprocessing, os, random, resource, signal, sys, time
import streamlb as sl
from streamlb.experiments.running import scheduler
from tests.experiments.subjects import Signs, Sum

os.chdir(sys.argv[1])
scheduler._SAVE_SECONDS = scheduler._REPORT_SECONDS = 0  # so that many kills fall inside a transaction
fork, rng, facts = multiprocessing.get_context("fork"), random.Random(0), {"kills": []}

def study(path, **options):
    return sl.measure(Signs, Sum, d=[4, 8], precision=0.2, store=path, executor=2, **options)

def child(target, *arguments):
    process = fork.Process(target=target, args=arguments, daemon=True)
    process.start()
    return process

def until(count, pipe):
    def tell(progress):
        if progress.computed >= count:
            pipe.send_bytes(b"")
            if progress.computed >= count + 8:
                time.sleep(60)  # the parent is late, and there must be work left for its other kills
    study("killed.db", progress=tell)

def one_of_two(barrier, ns):
    barrier.wait()
    sl.sweep(Signs, Sum, {"N": ns}, trials=150, store="shared.db", executor=1)

def cramped():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
    try:
        study("full.db")
    except sl.StoreError as error:
        with open("error.txt", "w") as file:
            file.write(str(error))

study("alone.db")
for _ in range(20):
    reader, writer = fork.Pipe(False)
    process = child(until, rng.randrange(1, 15), writer)
    writer.close()
    reader.recv_bytes()
    time.sleep(rng.uniform(0, 0.01))
    process.kill()
    process.join()
    facts["kills"].append(process.exitcode)

barrier = fork.Barrier(2)
pair = [child(one_of_two, barrier, ns) for ns in ([2, 3], [3, 4])]
facts["pair"] = [process.join() or process.exitcode for process in pair]
child(cramped).join()
print(json.dumps(facts))
"""


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crashes")
    (folder / "script.py").write_text(SCRIPT)
    return folder, json.loads(output(start(folder / "script.py", folder)))


def assert_sound(path):
    with contextlib.closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []


def assert_resumes(path):
    with sl.Store(path) as store, sl.Store(path.with_name("alone.db")) as other:
        kept, (alone,) = len(store), other.results()
        resumed = sl.measure(Signs, Sum, d=[4, 8], precision=0.2, store=store)
        assert 0 < kept == len(alone.trials) - resumed.computed
        assert len(store) == len(other)
    assert_same(resumed, alone)
    assert resumed.fit == alone.fit
    assert_sound(path)


@pytest.mark.slow
def test_a_study_killed_twenty_times_ends_as_one_left_alone(scene):
    folder, facts = scene
    assert facts["kills"] == [-9] * 20
    assert_resumes(folder / "killed.db")


def test_a_file_size_limit_gives_a_clear_error_and_loses_nothing_saved(scene):
    folder, _ = scene
    assert "space" in (folder / "error.txt").read_text()
    assert_resumes(folder / "full.db")


def test_two_processes_on_one_new_store_lose_and_duplicate_nothing(scene):
    folder, facts = scene
    assert facts["pair"] == [0, 0]
    assert_sound(folder / "shared.db")
    with sl.Store(folder / "shared.db") as store:
        assert (len(store), len(store.results())) == (450, 2)
        shared = sl.sweep(Signs, Sum, {"N": [2, 3, 4]}, trials=150, store=store)
    assert shared.computed == 0
    assert_same(shared, sl.sweep(Signs, Sum, {"N": [2, 3, 4]}, trials=150))
