"""The stacks that carry a case: how each is selected, and what proves that it was."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from .cases import Case

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("UCXFT_BUILD", ROOT / "build"))

TITLES = {
    "ucxft": "ucxft",
    "stock": "stock UCX",
    "ob1": "Open MPI's own",
    "ofi": "MPICH's own",  # libfabric between hosts, and its shared memory within one
    "socket": "bare socket",
}
PEERS = ("stock", "ob1", "ofi")  # The socket is the limit, and no competitor.

RAILS = {"tcp": ["rail0"], "tcp2": ["rail0", "rail1"], "shm": []}


@dataclass(frozen=True)
class Stack:
    runtime: str  # openmpi, mpich, oshmem, perftest or socket
    environment: dict[str, str] = field(default_factory=dict)
    # Patterns for the job's output, and how often each must match.
    proofs: dict[str, int] = field(default_factory=dict)
    preloaded: bool = False


def stacks_for(case: Case) -> list[str]:
    names = ["ucxft", "stock"]
    if case.interface == "openmpi":
        names.append("ob1")
    # On libfabric a flush after one short put takes less than a round trip, so it waits for less.
    flushes_early = (case.test, case.setup) == ("put", "tcp") and case.size <= 64
    if case.interface in ("openmpi", "mpich") and not flushes_early:
        names.append("ofi")
    has_socket = case.test in ("round_trip", "stream", "lone_delay")
    if case.interface == "openmpi" and case.setup != "shm" and has_socket:
        names.append("socket")
    return names


def open_mpi_selects(pml: str, osc: str) -> Stack:
    environment = {
        "OMPI_MCA_pml": pml,
        "OMPI_MCA_pml_base_verbose": "10",
        "OMPI_MCA_osc": osc,
        "OMPI_MCA_mpi_yield_when_idle": "0",
    }
    return Stack("openmpi", environment, {rf"select: component {pml} selected": 2})


def on_ucp(name: str, case: Case) -> Stack:
    rails = ",".join(RAILS[case.setup])
    environment = {"UCX_TLS": "tcp,self" if rails else "sm,self", "UCX_LOG_FILE": "stderr"}
    if rails:
        environment["UCX_NET_DEVICES"] = rails
    proofs = {} if case.interface == "perftest" else {rf"rank=.* ucp={name}$": 2}
    if case.interface in ("openmpi", "oshmem"):
        selection = open_mpi_selects("ucx", "ucx")
        proofs |= selection.proofs
        environment |= selection.environment | {
            "OMPI_MCA_btl": "self",  # which leaves no way round UCP
            "OMPI_MCA_opal_common_ucx_tls": "any",
            "OMPI_MCA_opal_common_ucx_devices": "any",
        }
    elif case.interface == "mpich":
        environment |= {
            "MPIR_CVAR_CH4_NETMOD": "ucx",
            "MPIR_CVAR_NOLOCAL": "1",  # or its own shared memory would carry the traffic
            "MPIR_CVAR_DEBUG_SUMMARY": "1",
        }
        proofs["UCX netmod"] = 1
    return Stack(case.interface, environment, proofs, preloaded=name == "ucxft")


def open_mpi_alone(case: Case) -> Stack:
    rails = ",".join(RAILS[case.setup])
    selection = open_mpi_selects("ob1", "^ucx")
    transport = {"OMPI_MCA_btl": "self,sm"}
    if rails:
        transport = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": rails}
    return Stack("openmpi", selection.environment | transport, selection.proofs)


def mpich_on_libfabric() -> Stack:
    environment = {
        "MPIR_CVAR_CH4_NETMOD": "ofi",
        "MPIR_CVAR_DEBUG_SUMMARY": "1",
        "FI_PROVIDER": "tcp",
        "FI_TCP_IFACE": "rail0",  # It does not stripe over TCP.
    }
    return Stack("mpich", environment, {r"^libfabric provider: tcp": 1})


def choose_stack(name: str, case: Case) -> Stack:
    match name:
        case "ob1":
            return open_mpi_alone(case)
        case "ofi":
            return mpich_on_libfabric()
        case "socket":
            return Stack("socket")
        case _:
            return on_ucp(name, case)
