"""Times `compatkit resolve DIR` on a generated repository whose entry command reaches every one of its files.

    python benchmarks/inference.py [FILES]

The files are copies of modules from the standard library, of 200 lines on average, with imports added.
"""

import ast
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from itertools import cycle
from pathlib import Path

ENTRY = "import gym, numpy, torch\nimport agent.part0\nobs, reward, done, info = gym.make('CartPole-v0').step(0)\n"
PINS = "gym==0.17.3\ntorch==1.7.1\nnumpy\n"
ROUNDS = 3


def bodies() -> list[str]:
    """Real code without its imports, which would ask for a newer Python than the pins allow."""
    found = []
    for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
        definitions = [
            node for node in ast.parse(path.read_bytes()).body if isinstance(node, ast.FunctionDef | ast.ClassDef)
        ]
        text = "\n".join(map(ast.unparse, definitions))
        if 50 < text.count("\n") < 450 and not any(word in text for word in (":=", ", /", "match ")):
            found.append(text)
    return found


def write_repository(folder: Path, files: int) -> int:
    (folder / "agent").mkdir(parents=True)
    (folder / "train.py").write_text(ENTRY)
    (folder / "requirements.txt").write_text(PINS)
    lines = 0
    for number, body in zip(range(files), cycle(bodies())):
        children = "".join(f"import agent.part{each}\n" for each in (2 * number + 1, 2 * number + 2) if each < files)
        (folder / f"agent/part{number}.py").write_text(f"import numpy\n{children}{body}\n", encoding="utf-8")
        lines += body.count("\n")
    return lines


def seconds(folder: Path) -> float:
    began = time.perf_counter()
    command = [sys.executable, "-m", "compatkit", "resolve", str(folder), "--fresh", "--", "python", "train.py"]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def main() -> None:
    files = int(sys.argv[1]) if sys.argv[1:] else 1000
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(number)) for number in range(ROUNDS + 1)]
        lines = max(write_repository(folder, files) for folder in folders)
        seconds(folders.pop())  # This warms the caches of the index.
        first, again = (statistics.median(map(seconds, folders)) for _ in range(2))
    print(f"{files} files, {lines} lines: {first:.1f} s when never read before, {again:.1f} s after that")


if __name__ == "__main__":
    main()
