"""Proves FastFlowLM by a right answer while its own NPU counters rise."""

from gemma3n_setup.common.activity import processes
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.inference.fastflowlm import asking, installation, server
from gemma3n_setup.inference.llama_cpp.notices import running_servers
from gemma3n_setup.inference.proofs.grading import by_known_answer
from gemma3n_setup.inference.proofs.record import Proof
from gemma3n_setup.profiles.profile import Profile

CONTEXT = 1024
CONTAINER_CLIENTS = {"docker", "podman", "nerdctl"}


def prove(profile: Profile) -> Proof:
    """Prove the profile's model. One that is being served is asked there, and not loaded twice."""
    try:
        found = installation.require(profile)
        for notice in running_servers():
            if (notice.device, notice.model) == ("npu", found.model):
                return check_at(notice.address, notice.model, notice.pid)
        with server.running(found, CONTEXT) as private:
            return check(private)
    except Failure as failure:
        return Proof("fail", str(failure))


def check(flm: server.Server) -> Proof:
    """Prove a server that this process has started."""
    return by_known_answer(
        flm.model, lambda *question: flm.ask(*question).text, lambda: flm_under(flm.pid)
    )


def check_at(address: str, model: str, pid: int) -> Proof:
    """Prove a server that another process runs."""
    return by_known_answer(
        model, lambda *question: asking.ask(address, model, *question).text, lambda: flm_under(pid)
    )


def flm_under(pid: int) -> set[int]:
    """Return a process and its descendants, or none if a container's engine runs the real flm."""
    family = processes.family_of(pid)
    names = {processes.read(one, "comm").strip() for one in family}
    return set() if names & CONTAINER_CLIENTS else family
