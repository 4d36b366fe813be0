"""Defines what "better" means when settings or devices are compared: time, or energy."""

from typing import Literal

Goal = Literal["speed", "energy"]
# Each is scored by what it would spend on such a request.
TYPICAL_PROMPT, TYPICAL_REPLY = 512, 256
# A smaller share than this is noise, however steady the runs were.
LEAST_GAIN = 0.03


def usual_goal(is_on_battery: bool) -> Goal:
    return "energy" if is_on_battery else "speed"


def request_cost(prefill: float, decode: float, prompt_tokens: int = TYPICAL_PROMPT) -> float:
    """Return a typical request's seconds or joules, from those of one token in each phase."""
    return prompt_tokens * prefill + TYPICAL_REPLY * decode
