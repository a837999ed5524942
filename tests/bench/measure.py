"""Time and memory of shell commands."""

import contextlib
import os
import resource
import signal
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

TIMEOUT_SECONDS = 120.0
SLOW_RUN_SECONDS = 10.0


def run_command(command: str) -> str:
    completed_process = subprocess.run(["bash", "-c", command], capture_output=True, text=True, errors="replace")
    if completed_process.returncode:
        raise SystemExit(f"{command} exited {completed_process.returncode}: {completed_process.stderr[-500:]}")
    return completed_process.stdout.strip()


def start_command(command: str) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        ["bash", "-c", command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
    )


def measure_wall_seconds(command: str) -> float:
    """Wall time, or TIMEOUT_SECONDS if the command was killed at that timeout."""

    def kill_process_group(*_: object) -> None:
        os.killpg(process.pid, signal.SIGKILL)

    signal.signal(signal.SIGALRM, kill_process_group)
    start_time = time.perf_counter()
    process = start_command(command)
    signal.alarm(int(TIMEOUT_SECONDS))
    status = process.wait()
    elapsed = time.perf_counter() - start_time
    signal.alarm(0)
    if status and elapsed < TIMEOUT_SECONDS:
        raise SystemExit(f"{command} exited {status}")
    return min(elapsed, TIMEOUT_SECONDS)


def measure_cpu_seconds(command: str) -> float:
    """User and system time of the command and of the descendants that it waited for."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run_command(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure_pair(
    own_command: str, peer_command: str, run_count: int, measure_time: Callable[[str], float] = measure_wall_seconds
) -> tuple[float, float]:
    """Median times of alternating runs. A peer that takes SLOW_RUN_SECONDS or longer runs once."""
    own_times: list[float] = []
    peer_times: list[float] = []
    for _ in range(run_count):
        own_times.append(measure_time(own_command))
        if not peer_times or peer_times[0] < SLOW_RUN_SECONDS:
            peer_times.append(measure_time(peer_command))
    return statistics.median(own_times), statistics.median(peer_times)


def get_tree_pss_kib(pid: int) -> int:
    """Proportional set size of a process and its descendants, so that shared pages count once."""
    total = 0
    with contextlib.suppress(OSError, IndexError):
        total += int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
        for task in Path(f"/proc/{pid}/task").iterdir():
            total += sum(get_tree_pss_kib(int(child)) for child in (task / "children").read_text().split())
    return total


def measure_peak_mib(command: str) -> float:
    process = start_command(command)
    peak = 0
    while process.poll() is None:
        peak = max(peak, get_tree_pss_kib(process.pid))
        time.sleep(0.001)
    return peak / 1024
