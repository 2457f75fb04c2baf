"""Small archives of the demo's videos, and ways to look into them."""

import gc
import os
import shutil
import signal
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.videos import ANN, BOB, CAT


def copy_footage(demo, folder):
    folder.mkdir()
    shutil.copy(demo.scene, folder)
    for person in (ANN, BOB, CAT):
        for number in (1, 2):
            shutil.copy(
                demo.people / person / f"clip{number}.mp4", folder / f"{person}-{number}.mp4"
            )
    return folder


def all_tracks(archive):
    return [track for video in archive.videos() for track in archive.tracks(video.id)]


def track_in(archive, name, at=0.1):
    """The first track that is on screen at that time in the video of that name."""
    own = (each for each in all_tracks(archive) if Path(each.video).stem == name)
    return next(each for each in own if each.start <= at < each.end)


def group_of(archive, person):
    return track_in(archive, f"{person}-1").group


def state_of(archive):
    """All that a user would miss, apart from where the videos are."""
    return {t.track: (t.group, t.start, t.end, t.person, t.confirmed) for t in all_tracks(archive)}


def videos_of(archive, name):
    return {Path(each.video).stem for each in all_tracks(archive) if each.person == name}


def sql(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement).fetchall()


def is_whole(path):
    checks = sql(path, "PRAGMA integrity_check"), sql(path, "PRAGMA foreign_key_check")
    return checks == ([("ok",)], [])


def killed_at(statement, job):
    """Whether the job, in a forked process, died just before that many statements had run."""
    left = iter(range(statement, -1, -1))
    return _is_killed_in_a_fork(job, lambda _: next(left) or os.kill(os.getpid(), 9))


def statements_of(job, folder):
    """How many statements the job runs in a rehearsal, after which the folder is as it was."""
    before = {p: (p.read_bytes(), p.stat()) for p in folder.rglob("*") if p.is_file()}
    with tempfile.TemporaryFile(buffering=0) as tally:
        assert not _is_killed_in_a_fork(job, lambda _: tally.write(b"."))
        count = tally.tell()
    for path in {p for p in folder.rglob("*") if p.is_file()} - before.keys():
        path.unlink()
    for path, (content, stat) in before.items():
        if not path.exists() or path.read_bytes() != content:
            path.write_bytes(content)
            os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    return count


def _is_killed_in_a_fork(job, before_each_statement):
    gc.freeze()  # a child that freed our garbage would wait for threads that it does not have
    if not (child := os.fork()):
        signal.alarm(120)
        connect = sqlite3.connect

        def connect_traced(*arguments, **options):
            db = connect(*arguments, **options)
            db.set_trace_callback(before_each_statement)
            return db

        sqlite3.connect, status = connect_traced, 1
        try:
            job()
            status = 0
        finally:
            os._exit(status)
    gc.unfreeze()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -9), "the job failed or hung"
    return status != 0
