"""Joins an answer and what the counters showed into a proof."""

import re
from collections.abc import Callable

from gemma3n_setup.common.activity.witness import Pids, Testimony, Witness
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.inference.proofs.record import Proof

# The smallest Gemma knows this, and a broken one does not hit on it by chance.
QUESTION, ANSWER = "What is 6 times 7? Answer with the number alone.", "42"
ANSWER_TOKENS = 32


def graded(is_right: bool, detail: str, testimony: Testimony) -> Proof:
    """Return the proof. Counters that stay still are a fault, and unseen ones are not."""
    has_passed = is_right and testimony.grade != "not-used"
    return Proof("pass" if has_passed else "fail", detail, testimony.grade, testimony.detail)


def by_known_answer(model: str, ask: Callable[[str, int], str], pids: Pids) -> Proof:
    """Ask a model a question with a known answer, while watching its processes on the NPU."""
    witness = Witness("npu", pids)
    try:
        said = " ".join(ask(QUESTION, ANSWER_TOKENS).split())
    except Failure as failure:
        return Proof("fail", str(failure))
    if re.search(rf"\b{ANSWER}\b", said):
        return graded(True, f"{model} answered rightly", witness.testimony())
    return graded(False, f"{model} said that 6 times 7 is {said[:80]!r}", witness.testimony())
