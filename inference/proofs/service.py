"""Asks gemma3n-serve.service for a few tokens, to see whether it is still on its device."""

from pathlib import Path

from gemma3n_setup.common.activity.witness import Witness
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.inference.fastflowlm import asking
from gemma3n_setup.inference.llama_cpp.api_key import read_key
from gemma3n_setup.inference.llama_cpp.notices import running_servers
from gemma3n_setup.inference.proofs import fastflowlm
from gemma3n_setup.inference.proofs.grading import QUESTION, graded
from gemma3n_setup.inference.proofs.record import Proof
from gemma3n_setup.inference.smoke.ran_there import llama_cpp_under
from gemma3n_setup.profiles.profile import Profile

# Someone else's answer may be ahead of ours, and the doctor must not wait long.
SECONDS = 120


def prove(_: Profile) -> Proof:
    """Grade the service. On the iGPU any answer will do, since the model may be any at all."""
    notice = next((one for one in running_servers() if one.is_service), None)
    if notice is None or not notice.pid or notice.device == "cpu":
        return Proof("not-run", "no service on an accelerator is open to this user")
    if notice.device == "npu":
        return fastflowlm.check_at(notice.address, notice.model, notice.pid)
    witness = Witness("igpu", lambda: llama_cpp_under(notice.pid))
    chat = ("completions", {"prompt": QUESTION, "max_tokens": 4, "ignore_eos": True})
    route, body = chat if notice.can_chat else ("embeddings", {"input": QUESTION})
    try:
        key = read_key(Path(notice.api_key_file)) if notice.api_key_file else ""
        asking.exchange(f"{notice.address}/v1/{route}", body, SECONDS, key)
    except Failure as failure:
        return Proof("not-run", f"the service: {failure}")
    return graded(True, f"{notice.model} answered", witness.testimony())
