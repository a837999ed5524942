#!/usr/bin/env python3
"""Records workloads, and prints afterprof's speed and memory as ratios against its peers in the same run.

usage: tests/bench/bench.py [BUILD_DIR] [--only NAME...] [--runs N] [--second-perf PATH]

Recordings are kept in BUILD_DIR/bench. docs/performance.md names the packages that the peers come in.
"""

import argparse
import glob
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from browser import benchmark_browser
from exports import benchmark_exports
from measure import (
    TIMEOUT_SECONDS,
    measure_cpu_seconds,
    measure_pair,
    measure_peak_mib,
    run_command,
    measure_wall_seconds,
)
from page import benchmark_page
from traces import benchmark_traces
from workloads import (
    PROGRAMS,
    SOURCE_DIRECTORY,
    build_programs,
    get_recording,
    write_scattered_recording,
    write_synthetic_recording,
)

TOP_DOWN = "-report top-down -limit 1000"
RUN_COUNT = 5
PERF_PATHS = ["perf"]


def make_own_command(data_path: str, options: str = "-format csv") -> str:
    return f"rm -rf result && finalize -r result {data_path} && report -r result {options}"


def count_samples(data_path: str) -> int:
    rows = run_command(f"report -q -r {data_path} -group-by host -show-as samples -format csv").splitlines()[1:]
    return sum(int(row.rsplit(",", 1)[1]) for row in rows)


def compare_commands(title: str, own_command: str, peer_command: str, with_memory: bool = False) -> None:
    own_time, peer_time = measure_pair(own_command, peer_command, RUN_COUNT)
    bound_prefix = "over " if peer_time >= TIMEOUT_SECONDS else ""
    print(
        f"{title}: {own_time:.3f} s against {bound_prefix}{peer_time:.2f} s, "
        f"{bound_prefix}{peer_time / own_time:.1f} times as fast"
    )
    if with_memory:
        own_peak, peer_peak = measure_peak_mib(own_command), measure_peak_mib(peer_command)
        print(f"  peak memory: {own_peak:.0f} MiB against {peer_peak:.0f} MiB, {own_peak / peer_peak:.2f} of it")


def compare_with_perf(data_path: str, own_command: str, perf_options: str, with_memory: bool = False) -> None:
    for perf in PERF_PATHS:
        compare_commands(
            f"  against {run_command(perf + ' --version')}",
            own_command,
            f"{perf} report --stdio -i {data_path} {perf_options}",
            with_memory,
        )


def compare_from_raw_file(name: str, options: str, perf_options: str) -> str:
    """Times finalize plus report against perf report, and returns the path of the recording."""
    data_path = get_recording(name)
    print(f"{name}, {count_samples(data_path):,} samples, perf report {perf_options}")
    compare_with_perf(data_path, make_own_command(data_path, options), perf_options, with_memory=True)
    size = int(run_command(f"du -sb {data_path}").split()[0])
    print(f"  result size: 1/{size / Path('result/result.db').stat().st_size:.1f} of the raw file")
    return data_path


def benchmark_flat() -> None:
    for program in PROGRAMS:
        data_path = compare_from_raw_file(f"flat-{program}.data", "-format csv", "-s sym")
        print(f"  floor: {measure_wall_seconds(f'walk {data_path}'):.3f} s\n{data_path}, a second report")
        compare_with_perf(data_path, "report -r result -format csv", "-s sym")


def benchmark_lines() -> None:
    data_path = get_recording("flat-templates.data")
    compare_commands(
        f"{data_path}, against perf report -s srcline",
        make_own_command(data_path, "-group-by source-line -format csv"),
        f"perf report --stdio -i {data_path} -s srcline",
    )


def benchmark_stacks() -> None:
    names = [f"{mode}-{program}.data" for mode in ("stacks", "compressed") for program in PROGRAMS]
    for name in [*names, "threads-templates.data"]:
        compare_from_raw_file(name, TOP_DOWN, "--children -g none --no-inline")


def benchmark_dwarf() -> None:
    parsers = glob.glob("/usr/lib/*/libexec/hotspot-perfparser")
    for program in PROGRAMS:
        data_path = compare_from_raw_file(f"dwarf-{program}.data", TOP_DOWN, "--children -g none --inline")
        if parsers:
            compare_commands(
                f"  against {run_command(parsers[0] + ' --version')}",
                make_own_command(data_path, TOP_DOWN),
                f"{parsers[0]} --input {data_path} --output /dev/null",
            )
        else:
            print("  hotspot-perfparser is not installed")


def benchmark_make() -> None:
    compare_from_raw_file("make.data", "-format csv", "--no-children -g none")


def benchmark_switches() -> None:
    data_path = get_recording("switches.data")
    compare_commands(
        "2 million switches with stacks, against perf sched timehist -s",
        make_own_command(data_path, "-report threads"),
        f"perf sched timehist -s -i {data_path}",
        with_memory=True,
    )


def benchmark_large() -> None:
    libraries = glob.glob("/usr/lib/*/ceph/libceph-common.so.2")
    if not libraries or not shutil.which("llvm-symbolizer"):
        print("libceph-common or llvm-symbolizer is not installed")
        return
    addresses = write_scattered_recording("large.data", libraries[0], 2400)
    Path("addresses").write_text("".join(f"{address:#x}\n" for address in addresses))
    version = run_command("llvm-symbolizer --version | grep -o 'version.*'")
    compare_commands(
        f"libceph-common, {len(addresses):,} addresses, against llvm-symbolizer {version}",
        make_own_command("large.data"),
        f"llvm-symbolizer --obj {libraries[0]} <addresses",
        with_memory=True,
    )


def benchmark_batch() -> None:
    input_directory = get_recording("short")
    compare_commands(
        "200 short recordings, -each against a shell loop",
        f"rm -rf each && finalize -each {input_directory}/* -r each",
        f"rm -rf loop && for data in {input_directory}/*; do finalize -r loop/$data $data; done",
    )
    run_command("rm -rf copies && mkdir copies && for i in 1 2 3 4 5; do cp -r each copies/$i; done")
    for count in (100, 1000):
        run_command(f"ls -d copies/*/* | head -{count} >list")
        merge = "ulimit -n 32 && finalize -force -r merged -finalization-mode deferred -inputs-from list"
        elapsed_seconds = sorted(measure_wall_seconds(merge) for _ in range(3))[1]
        print(
            f"  merging {count} results with 32 open files: {elapsed_seconds:.2f} s, "
            f"{measure_peak_mib(merge):.0f} MiB"
        )


def benchmark_scaling() -> None:
    scaled_parameters: dict[str, dict[str, int]] = {
        "nothing": {},
        "samples": {"samples": 10_000_000},
        "processes": {"processes": 1000},
        "mappings": {"mappings": 1000},
        "stacks": {"stacks": 100_000},
        "depth": {"depth": 100},
    }
    base = write_synthetic_recording("base.data")
    for parameter_name, sizes in scaled_parameters.items():
        command = make_own_command(write_synthetic_recording("scaled.data", **sizes), TOP_DOWN)
        elapsed_seconds, base_time = measure_pair(command, make_own_command(base, TOP_DOWN), 3)
        print(
            f"ten times {parameter_name}: {elapsed_seconds:.2f} s, {elapsed_seconds / base_time:.1f} times as long; "
            f"{measure_peak_mib(command):.0f} MiB"
        )
    data_path = write_synthetic_recording("scaled.data", samples=40_000_000)
    elapsed_seconds, size = measure_wall_seconds(make_own_command(data_path)), Path(data_path).stat().st_size / 2**30
    print(f"{size:.1f} GiB: {elapsed_seconds:.1f} s, {count_samples('result'):,} of 40,000,000 samples")
    Path(data_path).unlink()


def benchmark_jobs() -> None:
    """Checks that CPU time and memory do not grow with -jobs."""
    names = ("flat-templates.data", "stacks-templates.data", "dwarf-templates.data", "make.data")
    for data_path in (
        *map(get_recording, names),
        write_synthetic_recording("many-stacks.data", samples=10_000_000, stacks=100_000),
    ):
        parallel_command, serial_command = (f"finalize -force -r result -jobs {count} {data_path}" for count in (64, 1))
        parallel_cpu, serial_cpu = measure_pair(parallel_command, serial_command, RUN_COUNT, measure_cpu_seconds)
        parallel_peak, serial_peak = measure_peak_mib(parallel_command), measure_peak_mib(serial_command)
        print(
            f"{data_path}, -jobs 64 against -jobs 1: {parallel_cpu / serial_cpu:.2f} times the CPU "
            f"({serial_cpu:.2f} s), "
            f"{parallel_peak / serial_peak:.2f} times the memory ({serial_peak:.0f} MiB)"
        )
    Path("many-stacks.data").unlink()


def benchmark_recovery() -> None:
    """Prints the fraction of the samples on disk that each tool recovers from a corrupt recording."""
    record = "perf record -q -e cpu-clock -F 10000 -m 16 -g"
    kill_template = "{} -o damaged {} ./templates 3 & sleep 2; kill -9 $!; sleep 1.2"
    record_file = f"{record} -o damaged ./templates 2; "
    record_directory = f"{record} --threads -o damaged ./templates 2 2; "
    build_programs()
    cases = {
        "killed": ("", kill_template.format(record, "")),
        "killed, -z": ("", kill_template.format(record, "-z")),
        "killed, --threads": ("", kill_template.format(record, "--threads")),
        "killed, pipe": ("", kill_template.format(record, "").replace("-o damaged", "-o - >damaged")),
        "cut in half": (record_file, "truncate -s $(($(stat -c %s damaged) / 2)) damaged"),
        "4 KiB zeroed": (record_file, "dd if=/dev/zero of=damaged bs=4096 seek=100 count=1 conv=notrunc"),
        "feature table zeroed": (
            record_file,
            "dd if=/dev/zero of=damaged bs=1 count=400 conv=notrunc "
            "seek=$(od -An -tu8 -j40 -N16 damaged | awk '{print $1 + $2}')",
        ),
        "data.1 deleted": (record_directory, "rm damaged/data.1"),
        "header deleted": (record_directory, "rm damaged/data"),
        "gzip": (record_file, "gzip damaged && mv damaged.gz damaged"),
    }
    for name, (record_command, damage_command) in cases.items():
        run_command(f"rm -rf damaged*; {record_command}")
        original_count = count_samples("damaged") if record_command else 0
        run_command(damage_command)
        own_count = count_samples("damaged")
        rows = run_command(
            "perf report -i damaged --stdio -n --no-children -g none -s comm 2>/dev/null; true"
        ).splitlines()
        peer_count = sum(int(row.split()[1]) for row in rows if row.strip() and not row.startswith("#"))
        percentages = ""
        if original_count:
            own_fraction, peer_fraction = own_count / original_count, peer_count / original_count
            percentages = f" ({own_fraction:.2%} and {peer_fraction:.2%} of the whole recording)"
        print(f"{name}: {own_count:,} samples, perf report {peer_count:,}{percentages}")


BENCHMARKS: dict[str, Callable[[], None]] = {
    "flat": benchmark_flat,
    "lines": benchmark_lines,
    "stacks": benchmark_stacks,
    "dwarf": benchmark_dwarf,
    "make": benchmark_make,
    "switches": benchmark_switches,
    "large": benchmark_large,
    "batch": benchmark_batch,
    "scaling": benchmark_scaling,
    "jobs": benchmark_jobs,
    "traces": benchmark_traces,
    "recovery": benchmark_recovery,
    "exports": lambda: benchmark_exports(RUN_COUNT),
    "page": lambda: benchmark_page(RUN_COUNT),
    "browser": lambda: benchmark_browser(RUN_COUNT),
}


def main() -> None:
    global RUN_COUNT
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("build", nargs="?", type=Path, default=SOURCE_DIRECTORY / "build")
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
    parser.add_argument("--runs", type=int, default=RUN_COUNT)
    parser.add_argument("--second-perf", type=Path, help="another version of perf to compare with")
    arguments = parser.parse_args()
    if arguments.second_perf:
        PERF_PATHS.append(str(arguments.second_perf.resolve()))
    RUN_COUNT = arguments.runs
    build_directory = arguments.build.resolve()
    run_command(
        f"cmake -S {SOURCE_DIRECTORY} -B {build_directory} && "
        f"cmake --build {build_directory} -j --target finalize report walk"
    )
    (build_directory / "bench").mkdir(exist_ok=True)
    os.chdir(build_directory / "bench")
    # perf keeps its build-id cache in the home directory.
    os.environ.update(
        PATH=f"{build_directory}/bin:{build_directory}/tests:{os.environ['PATH']}", HOME=str(build_directory / "bench")
    )
    print(
        f"{run_command('finalize -version')}, {run_command('perf --version')}, "
        f"{len(os.sched_getaffinity(0))} processors"
    )
    for name in arguments.only:
        BENCHMARKS[name]()


if __name__ == "__main__":
    main()
