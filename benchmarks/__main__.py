"""Rerun benchmarks: `python -m benchmarks` for all, or `python -m benchmarks NAME...` for some."""

import os
import platform
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent


def main() -> int:
    found = [
        path.stem for path in sorted(FOLDER.glob("[a-z]*.py")) if "def main(" in path.read_text()
    ]
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    failed = []
    for name in sys.argv[1:] or found:
        print(f"\n## {name}", flush=True)
        # A process each, so that one benchmark's threads and memory cannot slow the next.
        if subprocess.call([sys.executable, "-m", f"benchmarks.{name}"], cwd=FOLDER.parent):
            failed.append(name)
    if failed:
        print(f"Failed: {', '.join(failed)}", file=sys.stderr)
    return len(failed)


if __name__ == "__main__":
    sys.exit(main())
