"""The benchmark's row for VTune's user-mode traces. It generates traces whose addresses are in a real program."""

import random
import shutil
import struct
import zlib
from pathlib import Path

from measure import measure_pair, measure_peak_mib, run_command

SOURCE_DIRECTORY = Path(__file__).resolve().parents[2]
MAGIC = bytes.fromhex("00000008fadedead")
PID, THREAD_COUNT, STACK_COUNT, DEPTH = 7, 4, 10_000, 10
LOAD_ADDRESS, STACK_TOP = 0x550000000000, 0x7FFC00000000
START, INTERVAL = 5 * 10**9, 10**7  # A tick is a nanosecond.
SAMPLES_PER_BLOCK = 5000


def encode_block(records: bytes) -> bytes:
    compressed_records = zlib.compress(records, 1)
    return struct.pack("<IIH", 0x02800000, len(compressed_records) + 6, 0x32) + compressed_records


def encode_typed_field(kind: int, data: bytes) -> bytes:
    return struct.pack("<HH", len(data) + 4, kind) + data


def encode_event(kind: int, tid: int, time: int, extra_field_mask: int = 0) -> bytes:
    return struct.pack("<IIIIQ", 0x02000017 | extra_field_mask, kind, tid, 0, time)


def encode_process(program: Path, end: int) -> bytes:
    last_segment = run_command(f"readelf -lW {program} | grep LOAD | tail -1").split()
    last_byte = LOAD_ADDRESS + int(last_segment[2], 16) + int(last_segment[5], 16) - 1
    module = struct.pack("<QQQBH", LOAD_ADDRESS, last_byte, 0, 0, len(bytes(program))) + bytes(program)
    return (
        struct.pack("<I", 0x02400000)
        + encode_typed_field(0x2D, struct.pack("<IH", 1, 5))
        + struct.pack("<I", 0x02400000)
        + encode_typed_field(0x12, struct.pack("<IQQ", 1, 2 * 10**9, 10**9))
        + encode_event(0x1000, PID, START, 1 << 22)
        + encode_typed_field(0, program.name.encode())
        + struct.pack("<IQ", 0x02400010, START)
        + encode_typed_field(4, module)
        + encode_event(0x2000, PID, end)
    )


def encode_stack(functions: list[int]) -> tuple[int, bytes]:
    """Each frame is at its function's first instruction, where it contains only the return address."""
    ip, *callers = functions
    data = struct.pack("<QQ", STACK_TOP - 8 * len(callers), 0)
    previous_address = ip
    for depth, caller in enumerate(callers):
        data += struct.pack(
            "<BBi",
            0x82 if depth else 0x80,
            0x44 if caller + 1 < previous_address else 0x04,
            caller + 1 - previous_address,
        )
        previous_address = caller + 1
    return ip, struct.pack("<IQ", 0x02400400, ip) + encode_typed_field(0x0E, data)


def write_collection(name: str, sample_count: int) -> str:
    program = Path("traced").resolve()
    if not program.exists():
        run_command(f"g++ -O2 -g -pthread {SOURCE_DIRECTORY}/tests/support/programs/templates.cpp -o {program}")
    symbols = [line.split() for line in run_command(f"nm --defined-only {program}").splitlines()]
    functions = [
        LOAD_ADDRESS + int(address, 16)
        for address, kind, symbol in symbols
        if kind in "tTW" and symbol.startswith("_Z") and "cold" not in symbol
    ]
    entry = next(LOAD_ADDRESS + int(address, 16) for address, _, symbol in symbols if symbol == "_start")
    generator = random.Random(1)
    stacks = [encode_stack([*generator.choices(functions, k=DEPTH - 1), entry + 8]) for _ in range(STACK_COUNT)]
    count = sample_count // THREAD_COUNT
    end = START + (count + 1) * INTERVAL
    shutil.rmtree(name, ignore_errors=True)
    data_directory = Path(name, "data.0")
    data_directory.mkdir(parents=True)
    (data_directory / f"1-{PID}.0.trace").write_bytes(MAGIC + encode_block(encode_process(program, end)))
    for tid in range(PID, PID + THREAD_COUNT):
        lifetime_events = encode_event(0x1000, tid, START) + encode_event(0x2000, tid, end)
        (data_directory / f"1-{PID}.0-{tid}.0.th").write_bytes(MAGIC + encode_block(lifetime_events))
        with (data_directory / f"1-{PID}.0-{tid}.0.th.aux").open("wb") as file:
            file.write(MAGIC + encode_block(encode_event(4, tid, START, 0x600) + bytes(16)))
            for first in range(1, count + 1, SAMPLES_PER_BLOCK):
                numbers = range(first, min(first + SAMPLES_PER_BLOCK, count + 1))
                file.write(
                    encode_block(
                        b"".join(
                            encode_event(4, tid, START + number * INTERVAL + generator.getrandbits(16), 0x600)
                            + struct.pack("<QQ", number * INTERVAL // 100, ip)
                            + stack_bytes
                            for number, (ip, stack_bytes) in zip(numbers, generator.choices(stacks, k=len(numbers)))
                        )
                    )
                )
    return name


def benchmark_traces() -> None:
    small_command, large_command = (
        f"rm -rf result && finalize -strict -r result "
        f"{write_collection(f'trace-{sample_count}', sample_count)} && "
        "report -r result -report top-down -limit 1000"
        for sample_count in (10**6, 10**7)
    )
    time, large_time = measure_pair(small_command, large_command, 3)
    print(
        f"a trace of 1,000,000 samples, with stacks of {DEPTH} frames: {time:.2f} s, "
        f"{measure_peak_mib(small_command):.0f} MiB"
    )
    print(
        f"  ten times the samples: {large_time:.2f} s, {large_time / time:.1f} times as long; "
        f"{measure_peak_mib(large_command):.0f} MiB"
    )
    shutil.rmtree(f"trace-{10**7}")
