"""Polls the NPU's contexts in such a way that an idle NPU can still fall asleep."""

from gemma3n_setup.common.activity import amdxdna
from gemma3n_setup.common.activity.devices import Device

# Each query keeps the NPU awake for five seconds, so after one that shows no work we wait longer.
REST_SECONDS = 7


class NpuPolling:
    def __init__(self, npu: Device) -> None:
        self._npu = npu
        self.reading: amdxdna.Reading | None = None
        self.problem = ""
        # Completions a second, by pid. None until there have been two readings.
        self.rates: dict[int, float] | None = None
        self._read_at, self._rests_until = 0.0, 0.0

    def poll(self, now: float, looks_busy: bool) -> None:
        """Ask, unless it sleeps or rests. `looks_busy` is from a sensor that does not wake it."""
        if self._npu.is_asleep():
            self.rates, self._read_at, self._rests_until = {}, now, 0
        elif looks_busy or now >= self._rests_until:
            self._ask(now)

    def _ask(self, now: float) -> None:
        earlier = self.reading
        try:
            self.reading, self.problem = amdxdna.read(self._npu, everything=True), ""
        except amdxdna.Asleep:
            return
        except amdxdna.Unreadable as error:
            self.reading, self.rates, self.problem = None, None, str(error)
            self._rests_until = now + REST_SECONDS
            return
        self.rates = None
        if earlier:
            before = {(one.pid, one.id): one.completions for one in earlier.contexts}
            self.rates = {}
            for one in self.reading.contexts:
                rise = max(0, one.completions - before.get((one.pid, one.id), 0))
                self.rates[one.pid] = self.rates.get(one.pid, 0) + rise / (now - self._read_at)
            self._rests_until = 0 if any(self.rates.values()) else now + REST_SECONDS
        self._read_at = now
