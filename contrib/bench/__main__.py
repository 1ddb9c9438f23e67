"""Run it with 'contrib/dev bench', which provides the test network."""

import argparse
import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from . import results
from .cases import Case, all_cases, at_sizes
from .job import JobError
from .measure import Contest, Plan, cache_line_probe
from .options import is_chosen, is_whole_run, make_parser
from .report import LEGEND, Report, describe
from .results import Result
from .stacks import BUILD, ROOT, TITLES


def table_of(case: Case) -> tuple[str, str]:
    return case.setup, case.interface


def describe_machine(plan: Plan) -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return (
        f"{model[1] if model else platform.machine()}, Linux {platform.release()}, cores "
        f"{plan.cores[0]} and {plan.cores[1]}; {plan.rounds} rounds of {plan.seconds * 1e3:g} ms"
    )


def choose_congestion_control(name: str) -> None:
    """On the routes, since a namespace may not set every algorithm as its default."""
    for host in ("h0", "h1"):
        for rail in range(2):
            route = [f"10.{rail + 1}.0.0/24", "dev", f"rail{rail}", "congctl", name]
            command = ["testnet", "exec", host, "ip", "route", "change", *route]
            if subprocess.run(command).returncode:
                sys.exit(f"bench: this kernel has no congestion control named '{name}'")


def measure_tables(plan: Plan, cases: list[Case]) -> Iterator[list[Result]]:
    with cache_line_probe(plan.cores) as probe:
        for _, table in groupby(cases, table_of):
            suites = (list(suite) for _, suite in groupby(table, lambda case: case.suite))
            yield [result for suite in suites for result in Contest(plan, probe, suite).run()]


def measure(options: argparse.Namespace, cases: list[Case], report: Report) -> list[Result]:
    cores = options.cores or sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        sys.exit("bench: two cores are needed")
    plan = Plan(["ucxft", *(options.peers or TITLES)], cores, options.rounds, options.seconds)
    path = options.json or BUILD / "bench" / time.strftime("%Y%m%d-%H%M%S.json")
    choose_congestion_control(options.congestion)
    machine = f"{describe_machine(plan)}; TCP with {options.congestion}"
    print(machine, LEGEND, sep="\n", flush=True)
    measured: list[Result] = []
    start = time.monotonic()
    for table in measure_tables(plan, cases):
        report.measurements(table)
        measured += table
        results.save(path, machine, measured)  # An interrupted run keeps its finished tables.
    print(f"\nMeasured in {time.monotonic() - start:.0f} s, and saved as {path}", file=sys.stderr)
    return measured


def recall(options: argparse.Namespace, report: Report) -> list[Result]:
    try:
        machine, loaded = results.load(options.load)
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"bench: cannot load {options.load}: {error!r}")
    print(machine, LEGEND, sep="\n")
    chosen = [result for result in loaded if is_chosen(options, result.case)]
    for _, table in groupby(chosen, lambda result: table_of(result.case)):
        report.measurements(list(table))
    return chosen


def main() -> int:
    parser = make_parser()
    options = parser.parse_args()
    cases = [case for case in all_cases() if is_chosen(options, case)]
    if options.at:
        cases = at_sizes(cases, options.at)
    if not cases and not options.load:
        parser.error("no case is chosen; --list shows them all")
    if options.list:
        print(*map(describe, cases), sep="\n")
        return 0

    report = Report(options.markdown)
    run = recall(options, report) if options.load else measure(options, cases, report)
    report.failures(run)
    report.worst_ratios(run)
    report.verdicts(run)
    if directory := options.plots or (is_whole_run(options) and ROOT / "docs"):
        from . import plots

        plots.draw(run, directory)
    return 1 if any("ucxft" in result.failures for result in run) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except JobError as error:
        sys.exit(f"bench: the probe of the cores failed: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
