"""Tracks the processes that hold an accelerator open, without reading all of /proc each time."""

from gemma3n_setup.common.activity import processes

# An older process that only now opens a device is found within so many looks.
LOOKS_FOR_A_ROUND = 20
# A program opens its device soon after it starts.
LOOKS_WHILE_NEW = 10


class Holders:
    def __init__(self) -> None:
        self._looks = 0
        self._new_until: dict[int, int] = {}
        self._nodes: dict[int, dict[str, str]] = {}

    def look(self) -> dict[int, dict[str, str]]:
        """Return each holder's descriptors with their nodes. The first look reads every process."""
        until = self._looks + LOOKS_WHILE_NEW if self._looks else 0
        self._new_until = {pid: self._new_until.get(pid, until) for pid in processes.all_pids()}
        turn, found = self._looks % LOOKS_FOR_A_ROUND, {}
        for pid, new_until in self._new_until.items():
            if self._looks <= new_until or pid % LOOKS_FOR_A_ROUND == turn:
                found[pid] = processes.open_nodes(pid)
            elif pid in self._nodes:
                found[pid] = processes.open_nodes(pid, among=self._nodes[pid])
        self._nodes = {pid: nodes for pid, nodes in found.items() if nodes}
        self._looks += 1
        return self._nodes
