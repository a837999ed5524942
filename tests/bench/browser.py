"""The terminal browser's start-up time and key latency."""

import fcntl
import os
import random
import select
import statistics
import struct
import subprocess
import termios
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from measure import run_command
from workloads import (
    PERIOD,
    TEXT_ADDRESS,
    encode_mmap,
    get_recording,
    encode_sample,
    write_synthetic_recording,
    write_recording,
)

SAMPLE_COUNT = 3_000_000
FUNCTION_SIZE = 64
TIMEOUT_SECONDS = 60.0
CLEAR_SCREEN = b"\033[2J"
DOWN, PAGE_DOWN, ENTER, BACK = "\033OB", "\033[6~", "\r", "\177"

# Each scenario runs in a new process, so that no cache is warm. Only its last key is timed.
SCENARIOS = {
    "next page": [PAGE_DOWN],
    "a letter of a search": ["/", "1"],
    "callers and callees": [ENTER],
    "then those of a caller": [ENTER, DOWN, DOWN, ENTER],
    "source": ["s"],
    "top-down tree": ["T"],
    "then all of it opened": ["T", "E"],
    "bottom-up tree": ["B"],
    "flame graph": ["f"],
    "the flame graph after a tree": ["T", "f"],
    "inclusive time": ["I"],
    "summary": ["i"],
    "another grouping": ["g", "m", ENTER],
    "one module": ["d"],
    "one thread": ["t", ENTER],
    "hiding a function": ["x"],
    "hiding one in a tree": ["T", DOWN, "x"],
    "timeline": ["r"],
    "a third of the time": ["r", ENTER, DOWN * 9, ENTER],
    "going back": ["T", BACK],
}


def write_branching_recording(name: str, stack_count: int, function_count: int, thread_count: int) -> str:
    """Writes a recording whose stacks share prefixes, and perf maps for its functions into maps/."""
    generator = random.Random(1)
    chains = [[TEXT_ADDRESS + 1]]
    while len(chains) < stack_count:
        chains.append(
            [TEXT_ADDRESS + 1 + FUNCTION_SIZE * generator.randrange(function_count)] + generator.choice(chains)
        )
    Path("maps").mkdir(exist_ok=True)
    names = "".join(
        f"{TEXT_ADDRESS + FUNCTION_SIZE * i:x} {FUNCTION_SIZE:x} app::Stage<std::vector<T{i}> >::step_{i}\n"
        for i in range(function_count)
    )
    for pid in range(1, thread_count + 1):
        Path(f"maps/perf-{pid}.map").write_text(names)
    records = [encode_sample(i % thread_count + 1, 0, chain) for i, chain in enumerate(chains)]
    time_offset = 24

    def generate_blocks() -> Iterator[bytes]:
        for pid in range(1, thread_count + 1):
            yield encode_mmap(pid, TEXT_ADDRESS, FUNCTION_SIZE * function_count, 0, "//anon")
        for i, record in enumerate(generator.choices(records, k=SAMPLE_COUNT)):
            yield record[:time_offset] + struct.pack("<Q", 1 + i * PERIOD) + record[time_offset + 8:]

    return write_recording(name, generate_blocks())


class BrowserSession:
    """report -browse on a pseudo-terminal of 120 by 40."""

    def __init__(self, result: str) -> None:
        self.master_fd, slave_fd = os.openpty()
        fcntl.ioctl(slave_fd, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
        self.pending_output = b""
        start_time = time.perf_counter()
        self.process = subprocess.Popen(
            ["report", "-browse", "-r", result],
            stdin=slave_fd,
            stdout=slave_fd,
            stderr=slave_fd,
            env={**os.environ, "TERM": "xterm"},
        )
        os.close(slave_fd)
        self.wait_for_output(b"q quit")
        self.startup_seconds = time.perf_counter() - start_time

    def wait_for_output(self, marker: bytes) -> None:
        while marker not in self.pending_output:
            if not select.select([self.master_fd], [], [], TIMEOUT_SECONDS)[0]:
                raise SystemExit(
                    f"report -browse timed out after {TIMEOUT_SECONDS} s; "
                    f"last output: {self.pending_output[-500:]!r}"
                )
            self.pending_output += os.read(self.master_fd, 1 << 16)
        self.pending_output = self.pending_output.split(marker, 1)[1]

    def send_keys(self, keys: str) -> float:
        """Returns the latency of `keys`. They are followed by Ctrl-L, whose clear-screen sequence marks the end."""
        start_time = time.perf_counter()
        os.write(self.master_fd, keys.encode() + b"\f")
        self.wait_for_output(CLEAR_SCREEN)
        return time.perf_counter() - start_time

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()
        os.close(self.master_fd)


def time_scenario(result: str, keys: list[str]) -> float:
    session = BrowserSession(result)
    times = [session.send_keys(key) for key in keys]
    session.close()
    return times[-1]


def time_first_screen(result: str) -> float:
    session = BrowserSession(result)
    session.close()
    return session.startup_seconds


def time_scenarios(title: str, result: str, run_count: int) -> None:
    first_screen = statistics.median(time_first_screen(result) for _ in range(run_count))
    print(f"-browse on {title}: first screen in {first_screen * 1000:.0f} ms")
    for scenario, keys in SCENARIOS.items():
        latency = statistics.median(time_scenario(result, keys) for _ in range(run_count))
        print(f"  {scenario}: {latency * 1000:.0f} ms")


def benchmark_browser(run_count: int) -> None:
    recording_factories: dict[str, Callable[[], str]] = {
        "10,000 unrelated stacks of depth 10": lambda: write_synthetic_recording("browsed.data", samples=SAMPLE_COUNT),
        "100,000 stacks of 20,000 functions": lambda: write_branching_recording("browsed.data", 100_000, 20_000, 2),
    }
    Path("maps").mkdir(exist_ok=True)
    for number, (title, create_recording) in enumerate(recording_factories.items()):
        run_command(f"finalize -force -r browsed-{number} -search-dir maps {create_recording()} && rm browsed.data")
        time_scenarios(f"{SAMPLE_COUNT:,} samples, {title}", f"browsed-{number}", run_count)
    run_command(f"finalize -force -r browsed-real {get_recording('stacks-templates.data')}")
    time_scenarios("a C++ program", "browsed-real", run_count)
