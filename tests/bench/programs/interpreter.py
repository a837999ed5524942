"""Keeps two Python processes busy: a large program without debug information. Usage: interpreter.py SECONDS"""

import ast
import json
import os
import re
import sys
import time
import zlib
from pathlib import Path


def run_workload(seconds: float) -> None:
    source = Path(json.decoder.__file__).read_text()
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        words = re.findall(r"\w+", ast.dump(ast.parse(source)))
        counts = {word: words.count(word) for word in sorted(set(words))[:40]}
        zlib.compress(json.dumps([json.loads(json.dumps(counts)), words]).encode())


if __name__ == "__main__":
    child = os.fork()
    run_workload(float(sys.argv[1]))
    if child:
        os.waitpid(child, 0)
