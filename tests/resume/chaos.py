"""Kills crawls at seeded random moments, and fails each of their writes in turn.

    python -m tests.resume.chaos [--kills N] [--turns N] [--seed N] [--only NAME] [--writes TEXT]

Every crawl must end as an undisturbed one does. Failing writes needs Linux and a C compiler.
"""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from tests.resume.scenarios import ByLevels, Streaming, UsersSpider, is_finished
from tests.web import Web

PATIENCE = 200
MAX_FAULTS = 10
MOMENTS = ("opening", "crawling", "crawling", "crawling", "crawling", "closing", "closing")
# What differs between runs in a file's name: times, hashes, random names.
_VARYING = re.compile(
    r"\d{14}-\d+|[0-9a-f]{32}[.\w]*|[0-9a-f]{12,}|(?<=\.tmp)\w+|#\d+.*|tmp\w{8}.*"
)
# When one of its threads fails, tantivy says no more than "io::Error".
_CAUSE = re.compile(r"No space left|disk is full|disk I/O error|Cannot update the index.*io::Error")


def build_full_disk(folder):
    source, library = Path(__file__).with_name("full_disk.c"), folder / "full_disk.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    return library


class Chaos:
    """Disturbs one scenario. `full_disk` is the library that makes writes fail."""

    def __init__(self, scenario, scratch, seed, full_disk=None):
        self.scenario, self.site, self.rng = scenario, scenario.site, random.Random(seed)
        self._scratch, self._full_disk = Path(scratch).resolve(), full_disk
        folder, began = self._new_folder(), time.monotonic()
        done, writes = self._run(folder)
        assert done.returncode == 0, done.stderr
        self._seconds = {
            "opening": self.site.hits[0].at - began,
            "closing": time.monotonic() - self.site.hits[-1].at,
        }
        self._targets = set(self.site.targets)
        self._expected = scenario.outcome(folder)
        # state.txt is written by the trial spider's own closed(), whose errors are only logged.
        self.writes = Counter(_VARYING.sub("*", name) for name in writes if "state.txt" not in name)

    def kill(self, most, moments=MOMENTS):
        """Kill one crawl up to that many times, and return how many times it was."""
        kills = 0
        with self._crawl() as folder:
            for moment in moments:
                if kills < most and not is_finished(folder):
                    kills += self._kill_once(folder, moment)
        return kills

    def fail(self, plan):
        """Run one crawl again and again, each time failing the next (write, successes before it).

        Takes from the list `plan` until the crawl ends, and returns how many failures it met.
        """
        met, is_fresh = 0, True
        with self._crawl() as folder:
            while plan and not is_finished(folder):
                write, spares = turn = plan.pop(0)
                done, writes = self._run(folder, write, spares)
                if any(name.startswith("!") for name in writes):
                    met += 1
                elif not is_fresh:  # a resume writes less than a whole crawl
                    plan.insert(0, turn)
                is_fresh = False
                report = f"{turn}: {done.stderr[-1200:]}"
                assert "Traceback" not in done.stderr, report
                # A crawl may do without a write, such as a checkpoint, but then it must finish.
                assert _CAUSE.search(done.stderr) if done.returncode else is_finished(folder), (
                    report
                )
        return met

    @contextmanager
    def _crawl(self):
        yield (folder := self._new_folder())
        if not is_finished(folder):
            done, _ = self._run(folder)
            assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
        for part, found in self.scenario.outcome(folder).items():
            assert found == self._expected[part], f"{part}: {found} != {self._expected[part]}"

    def _new_folder(self):
        self.site.hits.clear()
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def _run(self, folder, write="none", spares=0):
        (log := self._scratch / "writes.log").write_bytes(b"")
        disk = {"DISK_ROOT": folder, "DISK_LOG": log, "DISK_FAILS": write, "DISK_SPARES": spares}
        variables = disk | {"LD_PRELOAD": self._full_disk} if self._full_disk else {}
        done = subprocess.run(
            self.scenario.command,
            cwd=folder,
            env=os.environ | {name: str(value) for name, value in variables.items()},
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE,
        )
        return done, log.read_text("utf-8").splitlines()

    def _kill_once(self, folder, moment):
        hits = self.site.hits
        goal = len(hits) + self.rng.randint(1, len(self._targets) // 3)
        pause = self.rng.random() * self._seconds.get(moment, 0.05)

        def has_come():
            if moment == "closing":
                return self._targets <= set(self.site.targets)
            return moment == "opening" or len(hits) >= goal

        command, deadline = self.scenario.command, time.monotonic() + PATIENCE
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
            while not has_come() and process.poll() is None and time.monotonic() < deadline:
                time.sleep(0.003)
            time.sleep(pause)
            status = process.poll()
            process.kill()
        assert time.monotonic() < deadline, "the crawl hangs"
        assert not status, f"the resumed crawl failed with status {status}"
        return status is None


def _plan(chaos, writes, turns):
    """Each write's first time, and then some later ones."""
    later = []
    for write in writes:
        others = range(1, chaos.writes[write])
        later += [(write, n) for n in chaos.rng.sample(others, min(turns - 1, len(others)))]
    return [(write, 0) for write in writes] + later


def _attempt(made, kind, label, trial, argument):
    try:
        made[kind] += (count := trial(argument))
        print(f"ok {label}: {count} {kind}", flush=True)
    except (AssertionError, subprocess.TimeoutExpired) as error:
        made["faults"] += 1
        print(f"FAULT {label}: {str(error)[-1500:]}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--turns", type=int, default=2, help="failures of each kind of write")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=("streaming", "levels", "spider"))
    parser.add_argument("--writes", default="", help="only the writes whose name has this text")
    options = parser.parse_args()
    kinds = [k for k in (UsersSpider, Streaming, ByLevels) if options.only in (None, k.name)]
    made = Counter({"kills": 0, "failed writes": 0, "faults": 0})
    with tempfile.TemporaryDirectory() as scratch, Web() as web:
        full_disk = build_full_disk(Path(scratch)) if options.turns else None
        failed = set()  # the scenarios have many writes in common
        for number, kind in enumerate(kinds, 1):
            chaos = Chaos(kind(web), scratch, options.seed, full_disk)
            goal = options.kills * number // len(kinds)
            while made["kills"] < goal and made["faults"] < MAX_FAULTS:
                _attempt(made, "kills", kind.name, chaos.kill, goal - made["kills"])
            writes = [write for write in chaos.writes if options.writes in write]
            plan = _plan(chaos, [write for write in writes if write not in failed], options.turns)
            failed.update(writes)
            while plan:
                _attempt(made, "failed writes", kind.name, chaos.fail, plan)
    made["kinds of write"] = len(failed)
    print(", ".join(f"{count} {name}" for name, count in made.items()))
    return made["faults"] > 0


if __name__ == "__main__":
    sys.exit(main())
