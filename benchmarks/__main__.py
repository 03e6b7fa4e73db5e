"""Runs each contender of each row in its own process, and prints times and ratios."""

import argparse
import contextlib
import importlib
import json
from pathlib import Path

from benchmarks.harness import Row, Skipped, measure

MODULES = ("eager", "arrays", "graphs", "gpu", "remote", "models")
REPORTS = ("service", "memory", "survey")


def rows_of(module: str) -> list[Row]:
    rows: list[Row] = importlib.import_module(f"benchmarks.{module}").ROWS
    return rows


def show(seconds: float) -> str:
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{seconds * scale:8.3g} {unit}"


def report(module: str, row: Row) -> dict[str, float]:
    print(f"{row.name}: {row.work}", flush=True)
    times = {}
    for contender in row.contenders:
        try:
            times[contender] = measure(module, row, contender)
        except Skipped as reason:
            print(f"  {contender:28} skipped: {reason}")
        else:
            relative = times[contender] / next(iter(times.values()))
            print(f"  {contender:28}{show(times[contender])} {relative:10.2f}x", flush=True)
    for peer, wanted, ours in row.targets:
        with contextlib.suppress(KeyError):
            ratio = times[peer] / times[ours]
            verdict = "met" if ratio >= wanted else "MISSED"
            print(f"  {verdict}: {ours} is {ratio:.2f}x {peer}; target {wanted:.3g}x")
    return times


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "rows", nargs="*", help=f"names of rows or of their modules, or {', '.join(REPORTS)} (default: all)"
    )
    parser.add_argument("--json", type=Path, help="also write the seconds to this file")
    parser.add_argument("--run", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.run:
        module, name, contender = arguments.run
        print(next(row for row in rows_of(module) if row.name == name).contenders[contender]())
        return
    rows = [(module, row) for module in MODULES for row in rows_of(module)]
    if unknown := set(arguments.rows) - {*REPORTS, *MODULES, *(row.name for _, row in rows)}:
        parser.error(f"no row named {', '.join(unknown)}; there are {', '.join(row.name for _, row in rows)}")
    wanted = set(arguments.rows or [*REPORTS, *MODULES])
    results: dict[str, object] = {
        row.name: report(module, row) for module, row in rows if wanted & {module, row.name}
    }
    for name in REPORTS:
        if name in wanted:
            results[name] = importlib.import_module(f"benchmarks.{name}").report()
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
