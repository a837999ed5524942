"""The benchmark's recordings. Each is made once, in the working directory."""

import random
import struct
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path

from measure import run_command

SOURCE_DIRECTORY = Path(__file__).resolve().parents[2]
RECORD = "perf record -q -m 8M -e cpu-clock"
TEXT_ADDRESS = 0x7F0000000000
PERIOD = 100_000
TIME_WORD_INDEX = 3  # The index of the timestamp among a sample record's 64-bit words.

# Command templates, whose placeholder is the duration in seconds.
PROGRAMS = {
    "templates": "./templates {} 2",
    "pipeline": "./pipeline {} 12",
    "python": f"/usr/bin/python3 {SOURCE_DIRECTORY}/tests/bench/programs/interpreter.py {{}}",
}
# On two processors, these give 3 million samples without stacks, 1.4 million with, and 35,000 with DWARF stacks.
MODES = {
    "flat": ("-F 50000", 30.5),
    "stacks": ("-F 20000 -g", 35.5),
    "compressed": ("-F 20000 -g -z", 35.5),
    "threads": ("-F 20000 -g --threads", 35.5),
    "dwarf": ("-m 64M -F 2000 --call-graph dwarf", 8.8),
}

RECORDINGS = {
    **{
        f"{mode}-{name}.data": f"{RECORD} {options} -o {mode}-{name}.data {program.format(seconds)}"
        for mode, (options, seconds) in MODES.items()
        for name, program in PROGRAMS.items()
    },
    "make.data": f"{RECORD} -F 20000 -g -o make.data make -s -B -j2 -f many.mk",
    "switches.data": "perf record -q -m 16M -e sched:sched_switch --switch-events -g -o switches.data "
    "perf bench sched pipe -T -l 1000000",
    "short": f"mkdir short && for i in $(seq 200); do {RECORD} -F 10000 -o - ./templates 0.05 >short/$i.data; done",
}


def build_programs() -> None:
    if not Path("pipeline").exists():
        for program in ("bench/programs/pipeline", "support/programs/templates"):
            source = SOURCE_DIRECTORY / f"tests/{program}.cpp"
            run_command(f"g++ -std=c++17 -O2 -g -fno-omit-frame-pointer -pthread {source} -o {source.stem}")
        # Each target is a compiler driver, a compiler and an assembler: 1,200 processes.
        Path("many.mk").write_text(
            "all: $(shell seq 400)\n$(shell seq 400):\n"
            f"\tgcc -O2 -D_GNU_SOURCE -I{SOURCE_DIRECTORY} "
            f"-c {SOURCE_DIRECTORY}/base/os/path.c -o /dev/null\n"
        )


def get_recording(name: str) -> str:
    build_programs()
    if not Path(name).exists():
        run_command(RECORDINGS[name])
    return name


def encode_record(kind: int, body: bytes) -> bytes:
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, 2, len(body) + 8) + body


def encode_mmap(pid: int, address: int, size: int, offset: int, path: str) -> bytes:
    return encode_record(1, struct.pack("<IIQQQ", pid, pid, address, size, offset) + path.encode() + b"\0")


def encode_sample(pid: int, time: int, chain: list[int]) -> bytes:
    return encode_record(9, struct.pack(f"<QIIQQ{len(chain)}Q", chain[0], pid, pid, time, len(chain), *chain))


def write_recording(name: str, blocks: Iterable[bytes]) -> str:
    """A cpu-clock recording whose samples have an address, a task, a time and a call chain."""
    attribute = struct.pack("<IIQQQ", 1, 64, 0, PERIOD, 0x27).ljust(80, b"\0")
    with open(name, "wb") as out:
        start = out.seek(104 + len(attribute))
        size = sum(out.write(block) for block in blocks)
        out.seek(0)
        out.write(struct.pack("<8s6Q", b"PERFILE2", 104, 80, 104, 80, start, size).ljust(104, b"\0") + attribute)
    return name


def write_synthetic_recording(
    name: str,
    samples: int = 1_000_000,
    processes: int = 100,
    mappings: int = 100,
    stacks: int = 10_000,
    depth: int = 10,
) -> str:
    """Writes a block that cycles through the processes and stacks, repeated until there are `samples` samples."""
    generator = random.Random(1)
    maps = b"".join(
        encode_mmap(pid, TEXT_ADDRESS + (i << 16), 1 << 16, 0, f"/missing/lib{i}.so")
        for pid in range(1, processes + 1)
        for i in range(mappings)
    )
    addresses = [TEXT_ADDRESS + generator.randrange(mappings << 16) for _ in range(5000)]
    chains = [generator.choices(addresses, k=depth) for _ in range(stacks)]
    block_size = 100_000
    words = array("Q", b"".join(encode_sample(i % processes + 1, 0, chains[i % stacks]) for i in range(block_size)))

    def generate_blocks() -> Iterator[bytes]:
        yield maps
        # finalize would drop a block with identical timestamps as a duplicate range.
        for first in range(0, samples, block_size):
            times = range(1 + first * PERIOD, 1 + (first + block_size) * PERIOD, PERIOD)
            words[TIME_WORD_INDEX::len(words) // block_size] = array("Q", times)
            yield words.tobytes()

    return write_recording(name, generate_blocks())


def write_scattered_recording(name: str, library: str, count: int) -> list[int]:
    """Writes a recording of `count` random addresses in the library's text segment, and returns them."""
    lines = run_command(f"readelf -lW {library}").splitlines()
    fields = next(line.split() for line in lines if line.split()[:1] == ["LOAD"] and " E " in line)
    offset, address, size = (int(fields[i], 16) for i in (1, 2, 4))
    text_offsets = random.Random(1).sample(range(size), count)
    write_recording(
        name,
        [encode_mmap(1, TEXT_ADDRESS, -size // 4096 * -4096, offset, library)]
        + [encode_sample(1, i + 1, [TEXT_ADDRESS + text_offset]) for i, text_offset in enumerate(text_offsets)],
    )
    return [address + text_offset for text_offset in text_offsets]
