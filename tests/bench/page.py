"""The HTML page of 3 million samples: its size, and how long a browser takes to open it and to change its selection."""

import random
import statistics
import struct
from collections.abc import Iterator
from pathlib import Path

from measure import run_command, measure_wall_seconds
from workloads import (
    PERIOD,
    SOURCE_DIRECTORY,
    TEXT_ADDRESS,
    encode_mmap,
    encode_sample,
    write_synthetic_recording,
    write_recording,
)

SAMPLE_COUNT = 3_000_000
THREAD_COUNT = 64
FUNCTION_COUNT = 20_000
FUNCTION_SIZE = 256
THREAD_OFFSET = 20  # The offset of the tid in a sample record. The timestamp follows it.
VIEWS = ("flame", "flame&inverted=1", "hotspots", "top-down", "bottom-up", "function")
CHANGES = {
    "a time range": "time=60:200",
    "threads": "threads=" + ".".join(map(str, range(0, THREAD_COUNT, 2))),
    "a search": "search=table",
    "hidden frames": "hide=function%3Dstd::*",
    "samples for time": "as=samples",
}


def write_templated_recording(name: str) -> str:
    """One process, whose stacks are random walks down a call graph of long names. Most of them are rare."""
    generator = random.Random(1)
    type_names = ["std::vector", "std::map", "app::table", "app::node", "std::pair", "app::visitor", "long", "double"]
    symbols = "".join(
        f"{TEXT_ADDRESS + i * FUNCTION_SIZE:x} {FUNCTION_SIZE:x} "
        f"{generator.choice(type_names[:6])}"
        f"<{', '.join(generator.choices(type_names, k=generator.randrange(1, 30)))}>::step{i}\n"
        for i in range(FUNCTION_COUNT)
    )
    Path("maps").mkdir(exist_ok=True)
    Path("maps/perf-1.map").write_text(symbols)
    callees = [generator.choices(range(FUNCTION_COUNT), k=6) for _ in range(FUNCTION_COUNT)]

    def generate_stack() -> list[int]:
        functions = [0]
        for branch in generator.choices(range(6), weights=(70, 15, 8, 4, 2, 1), k=generator.randrange(5, 30)):
            functions.append(callees[functions[-1]][branch])
        return [TEXT_ADDRESS + function * FUNCTION_SIZE + 1 for function in reversed(functions)]

    records = [encode_sample(1, 0, generate_stack()) for _ in range(300_000)]

    def generate_blocks() -> Iterator[bytes]:
        yield encode_mmap(1, TEXT_ADDRESS, FUNCTION_COUNT * FUNCTION_SIZE, 0, "//anon")
        for i in range(SAMPLE_COUNT):
            record = bytearray(generator.choice(records))
            struct.pack_into("<IQ", record, THREAD_OFFSET, i % THREAD_COUNT + 1, 1 + i * PERIOD)
            yield bytes(record)

    return write_recording(name, generate_blocks())


def time_browser(browser: str, run_count: int) -> None:
    steps = [f"open-{i}: open page.html" for i in range(run_count)]
    for view_index, view in enumerate(VIEWS):
        for change_index, change in enumerate(CHANGES.values()):
            for i in range(run_count):
                steps += [f"go view={view}", f"change-{view_index}-{change_index}-{i}: go view={view}&{change}"]
    Path("steps").write_text("\n".join(steps))
    run_command(
        f"rm -rf times && mkdir times && cp page.html times && cd times && "
        f"node {SOURCE_DIRECTORY}/tests/support/drivers/drive_page.js {browser} <../steps"
    )

    def read_median_ms(name: str) -> float:
        return statistics.median(float(Path(f"times/{name}-{i}").read_text()) for i in range(run_count))

    print(f"  {browser}: it opens in {read_median_ms('open') / 1000:.2f} s")
    for change_index, title in enumerate(CHANGES):
        slowest_ms, view = max(
            (read_median_ms(f"change-{view_index}-{change_index}"), view) for view_index, view in enumerate(VIEWS)
        )
        print(
            f"    {title}: {read_median_ms(f'change-0-{change_index}'):.0f} ms in the flame graph, "
            f"at most {slowest_ms:.0f} ms ({view})"
        )


def benchmark_page(run_count: int) -> None:
    for data_path in (
        write_templated_recording("templated.data"),
        write_synthetic_recording("even.data", samples=SAMPLE_COUNT, stacks=100_000),
    ):
        run_command(f"finalize -force -r result -search-dir maps {data_path} && rm {data_path}")
        generation_seconds = measure_wall_seconds("report -r result -format html -report-output page.html")
        print(
            f"{data_path}, {SAMPLE_COUNT:,} samples: a page of {Path('page.html').stat().st_size / 1e6:.1f} MB, "
            f"made in {generation_seconds:.1f} s"
        )
        for browser in ("chromium", "firefox"):
            time_browser(browser, run_count)
