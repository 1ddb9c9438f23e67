"""The command line."""

import argparse
import os
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from .cases import INTERFACES, KIB, MIB, SETUPS, Case
from .stacks import TITLES

EXAMPLES = """\
Lists are separated by commas. For example:
  contrib/dev bench --setups shm --interfaces perftest --tests '*am*' --sizes 8
  contrib/dev bench --setups tcp --tests stream --sizes 48000-1m --peers stock,socket
  contrib/dev bench --load build/bench/RUN.json --markdown"""


def names_from(choices: Iterable[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if unknown := [name for name in text.split(",") if name not in choices]:
            raise argparse.ArgumentTypeError(f"'{unknown[0]}' is not one of {', '.join(choices)}")
        return text.split(",")

    return parse


def size(text: str) -> int:
    factor = {"k": KIB, "m": MIB}.get(text[-1:].lower(), 1)
    digits = text if factor == 1 else text[:-1]
    if not digits.isdecimal() or int(digits) * factor > 256 * MIB:
        raise argparse.ArgumentTypeError(f"'{text}' is not a size from 0 to 256m")
    return int(digits) * factor


def size_ranges(text: str) -> list[range]:
    bounds = [item.split("-", 1) for item in text.split(",")]
    return [range(size(ends[0]), size(ends[-1]) + 1) for ends in bounds]


def within(low: float, high: float, convert: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= convert(text) <= high:
            raise argparse.ArgumentTypeError(f"'{text}' is not from {low} to {high}")
        return convert(text)

    return number


def two_cores(text: str) -> list[int]:
    cores = [int(word) for word in text.split(",")]
    if len(set(cores)) != len(cores) or len(cores) != 2 or set(cores) - os.sched_getaffinity(0):
        raise argparse.ArgumentTypeError(f"'{text}' does not name two cores that may be used")
    return cores


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="contrib/dev bench",
        description="Alternates ucxft with its peers. The whole run also redraws docs/*.svg.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    peers = [name for name in TITLES if name != "ucxft"]
    add("--setups", type=names_from(SETUPS), help="tcp (one rail), tcp2 (two), shm (one host)")
    add("--interfaces", type=names_from(INTERFACES), help=", ".join(INTERFACES))
    add("--tests", type=lambda text: text.split(","), help="names, with * and ?")
    add("--sizes", type=size_ranges, help="bytes or ranges, as in 8,4k-1m")
    add(
        "--at",
        type=lambda text: [size(word) for word in text.split(",")],
        metavar="SIZES",
        help="run the chosen tests at these sizes, in place of their own",
    )
    add(
        "--peers",
        type=names_from(peers),
        help="stock (UCX), ob1 (Open MPI's own), ofi (MPICH on libfabric), socket",
    )
    add("--rounds", type=within(1, 1000, int), default=7, help="default: %(default)s")
    add(
        "--seconds",
        type=within(0.001, 60, float),
        default=0.015,
        help="of one sample; default: %(default)s",
    )
    add("--cores", type=two_cores, help="the two that the ranks are pinned to; default: the first")
    add(
        "--congestion",
        default="cubic",
        metavar="NAME",
        help="TCP's congestion control, for every stack; default: %(default)s, as in Linux",
    )
    add("--list", action="store_true", help="print the chosen cases, and run nothing")
    add("--json", type=Path, metavar="FILE", help="default: a new file in build/bench/")
    add("--load", type=Path, metavar="FILE", help="report an earlier run's JSON, and run nothing")
    add("--markdown", action="store_true", help="print the tables in Markdown")
    add("--plots", type=Path, metavar="DIRECTORY", help="draw the plots there")
    return parser


def is_chosen(options: argparse.Namespace, case: Case) -> bool:
    return (
        case.setup in (options.setups or SETUPS)
        and case.interface in (options.interfaces or INTERFACES)
        and any(fnmatchcase(case.test, pattern) for pattern in options.tests or ["*"])
        and (not options.sizes or any(case.size in sizes for sizes in options.sizes))
    )


def is_whole_run(options: argparse.Namespace) -> bool:
    filters = ("setups", "interfaces", "tests", "sizes", "at", "peers", "load")
    return options.congestion == "cubic" and not any(getattr(options, name) for name in filters)
