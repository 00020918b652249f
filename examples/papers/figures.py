"""Reproduce the figures of both papers: theory as lines, simulations as points.

python examples/papers/figures.py --output docs/figures
python examples/papers/figures.py --quick --only high_low gains
"""

import argparse
import time
from pathlib import Path

import large_deviations
import query_by_committee
from drawing import Effort, save

FIGURES = {draw.__name__: draw for draw in (*query_by_committee.FIGURES, *large_deviations.FIGURES)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--output", type=Path, default=Path("figures"), help="folder for the PNGs")
    parser.add_argument("--quick", action="store_true", help="few weights and runs: a smoke test")
    parser.add_argument("--only", nargs="+", choices=FIGURES, default=list(FIGURES))
    parser.add_argument("--jobs", type=int, help="processes; by default one for each core")
    arguments = parser.parse_args()

    arguments.output.mkdir(parents=True, exist_ok=True)
    effort = Effort(arguments.quick, arguments.jobs)
    for name in arguments.only:
        started = time.perf_counter()
        path = arguments.output / f"{name}.png"
        save(FIGURES[name](effort), path)
        print(f"{path}: {time.perf_counter() - started:.0f} s", flush=True)


if __name__ == "__main__":
    main()
