"""Kill a sweep again and again, and check that it still ends as an unbroken one does.

    .venv/bin/python scripts/kill_sweep.py FOLDER [--kills 50] [--workers 3] [--epochs 60]

Workers are independent commands on one study folder, as the jobs of a cluster are. At random
moments one gets SIGKILL, SIGTERM or SIGSTOP and is replaced; stopped ones wake later, long after
their work was taken over. When a sweep gets through before all kills are spent, the next starts.
"""

import argparse
import csv
import os
import random
import signal
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from scanvar_runner.engine.folder import StudyFolder

LEASE_S = 3
COMMAND = Path(sys.executable).with_name("scanvar-run")
TABLES = ("scores.csv", "summary.csv", "tests.csv", "posthoc.csv")


def start(out: Path, epochs: int) -> subprocess.Popen[bytes]:
    settings = ["regime=finetune", "demo.slides=8", "source=[A,D]", "fold=[0,1]"]
    settings += ["budget.width=4", "budget.input_px=64", f"budget.epochs={epochs}"]
    environment = os.environ | {"SCANVAR_LEASE_S": str(LEASE_S), "OMP_NUM_THREADS": "1"}
    with out.with_suffix(".log").open("ab") as log:
        return subprocess.Popen(
            [COMMAND, *settings, f"out={out}", "checkpoint_every_s=0.3", "hardware.device=cpu"],
            env=environment,
            stdout=log,
            stderr=log,
        )


def entries(out: Path) -> dict[str, bytes]:
    """A record holds its task's duration, so a result that was made twice would differ."""
    records = out.glob("store/*/*/record.json")
    return {str(path.parent.relative_to(out / "store")): path.read_bytes() for path in records}


def battered_sweep(out: Path, kills: int, options: argparse.Namespace, rng: random.Random) -> int:
    """Returns how many kills it took."""
    workers = [start(out, options.epochs) for _ in range(options.workers)]
    struck: list[subprocess.Popen[bytes]] = []
    frozen: dict[subprocess.Popen[bytes], float] = {}
    seen: dict[str, bytes] = {}
    try:
        while len(struck) < kills:
            time.sleep(rng.uniform(0.5, options.longest_pause_s))
            for process in [p for p, until in frozen.items() if until < time.monotonic()]:
                process.send_signal(signal.SIGCONT)
                del frozen[process]
            check(seen.items() <= (seen := entries(out)).items(), "a result was lost or replaced")
            if not (running := [n for n, worker in enumerate(workers) if worker.poll() is None]):
                break
            victim = rng.choice(running)
            number = rng.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP])
            workers[victim].send_signal(number)
            if number == signal.SIGSTOP:
                frozen[workers[victim]] = time.monotonic() + 3 * LEASE_S
            struck.append(workers[victim])
            workers[victim] = start(out, options.epochs)
        check(not any(worker.wait() for worker in workers), f"a worker failed; see {out}.log")
        for process in struck:
            process.send_signal(signal.SIGCONT)
            process.wait()
        check(seen.items() <= entries(out).items(), "a result was lost or replaced")
    finally:
        for process in workers + struck:
            process.kill()
    return len(struck)


def mlflow_runs(out: Path) -> Counter[tuple[str, str, int]]:
    query = """SELECT name, status, (SELECT count(*) FROM metrics WHERE run_uuid = runs.run_uuid
        AND key = 'train_loss') FROM runs WHERE lifecycle_stage = 'active'"""
    with closing(sqlite3.connect(out / "mlflow.db")) as database:
        return Counter(database.execute(query))


def compare(out: Path, unbroken: Path) -> None:
    for table in TABLES:
        check((out / table).read_bytes() == (unbroken / table).read_bytes(), f"{table} differs")
    check(entries(out).keys() == entries(unbroken).keys(), "the stores hold different results")
    check(all(map(StudyFolder(out).store.load, entries(out))), "a result is corrupt")
    check(mlflow_runs(out) == mlflow_runs(unbroken), "the MLflow runs differ")
    check(not list(out.glob("scratch/*.checkpoint")), "a checkpoint was left")


def check(holds: bool, fault: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {fault}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--workers", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=60)
    parser.add_argument("--longest-pause-s", type=float, default=15)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.folder.mkdir(parents=True)
    unbroken = options.folder / "unbroken"
    check(start(unbroken, options.epochs).wait() == 0, "the unbroken sweep failed")
    rng, kills, sweeps, resumed = random.Random(options.seed), 0, 0, 0
    while kills < options.kills:
        out = options.folder / f"battered-{(sweeps := sweeps + 1)}"
        kills += battered_sweep(out, options.kills - kills, options, rng)
        compare(out, unbroken)
        records = (record for key, record in entries(out).items() if key.startswith("weights"))
        resumed += sum(b'"resumed_at_epoch": 0' not in record for record in records)
    with (unbroken / "scores.csv").open(encoding="utf-8") as file:
        scores = len(list(csv.DictReader(file)))
    print(f"{kills} kills in {sweeps} sweeps, {resumed} trainings resumed: {scores} scores equal.")


if __name__ == "__main__":
    main()
