"""Joules against power curves whose integrals are known, read from files, on a clock of our own."""

import math
import random
import threading
from contextlib import contextmanager
from dataclasses import replace

import pytest

from gemma3n_setup.inference.speed.energy import calling_regularly, find_meter
from gemma3n_setup.inference.speed.measuring import Workload
from gemma3n_setup.inference.speed.token_energy import TokenMeter, Work
from tests.chips import IGPU_ADDRESS
from tests.power_sensors import (
    RAPL_RANGE_MICROJOULES,
    phoenix_metrics,
    put,
    put_rapl,
    strix_metrics,
)

STEP_SECONDS = 0.005
# How each source shows the filtered watts, or the joules so far. None is a reading that fails.
SOURCES = {
    "strix": lambda sys, watts, _: put(sys, "gpu_metrics", strix_metrics(watts, (256, "I", 10**6))),
    "phoenix": lambda sys, watts, _: put(sys, "gpu_metrics", phoenix_metrics(watts)),
    "hwmon": lambda sys, watts, _: put(
        sys, "hwmon/hwmon2/power1_average", "" if watts is None else round(watts * 1e6)
    ),
    "rapl": lambda sys, watts, joules: put_rapl(sys, None if watts is None else joules),
}
each_source = pytest.mark.parametrize("source", SOURCES)


class Socket:
    """Draws power as time is spent. A fifth of its readings fail, and it is sampled unevenly."""

    def __init__(self, sys, source, lag_seconds=0):
        self.sys, self.show, self.lag_seconds = sys, SOURCES[source], lag_seconds
        self.now, self.next_sample, self.sample = 0, 0, None
        self.random, self.unfilled_share = random.Random(7), 0.2
        # The counter wraps 100 J from now.
        self.watts, self.joules = 4, RAPL_RANGE_MICROJOULES / 1e6 - 100
        self.show(sys, self.watts, self.joules)
        found = find_meter(IGPU_ADDRESS, sys)
        self.meter = replace(found, clock=lambda: self.now, regularly=self.regularly)

    @contextmanager
    def regularly(self, sample):
        self.sample = sample
        yield
        self.sample = None

    def spend(self, seconds, curve):
        for _ in range(round(seconds / STEP_SECONDS)):
            drawn = curve(self.now + STEP_SECONDS / 2)
            self.now += STEP_SECONDS
            self.joules += drawn * STEP_SECONDS
            kept = math.exp(-STEP_SECONDS / self.lag_seconds) if self.lag_seconds else 0
            self.watts = kept * self.watts + (1 - kept) * drawn
            if self.sample and self.now >= self.next_sample:
                is_unfilled = self.random.random() < self.unfilled_share
                self.show(self.sys, None if is_unfilled else self.watts, self.joules)
                self.sample()
                # A busy machine samples late, so counting the samples would favour low power.
                self.next_sample = self.now + self.random.uniform(0.05, 0.1) * (1 + drawn / 15)
        self.show(self.sys, self.watts, self.joules)

    def request(self, tokens, seconds, watts):
        self.spend(seconds, lambda _: watts)
        return Work(tokens, seconds)


@each_source
def test_joules_are_within_two_percent_of_a_known_curve(tmp_path, source):
    socket = Socket(tmp_path, source)
    with socket.meter.recording() as recording:
        socket.spend(5, lambda time: 4 + 8 * time)  # 120 J
        socket.spend(10, lambda time: 30 + 14 * math.cos(math.pi * (time - 5) / 2.5))  # 300 J
        socket.spend(5, lambda time: 44 - 7 * (time - 15))  # 132.5 J
        socket.spend(10, lambda _: 9)  # 90 J
    assert recording.mean_watts() * recording.seconds == pytest.approx(642.5, rel=0.02)
    if source == "rapl":
        assert recording.samples[-1].value < recording.samples[0].value


@each_source
def test_each_phases_joules_a_token_are_within_two_percent_despite_a_lag(tmp_path, source):
    socket = Socket(tmp_path, source, lag_seconds=1)
    meter = TokenMeter(socket.meter, 10)
    prefill = meter.sustain(lambda: socket.request(256, 0.5, watts=45))
    decode = meter.sustain(lambda: socket.request(100, 4, watts=18))
    assert prefill.joules_per_token.median == pytest.approx(45 * 0.5 / 256, rel=0.02)
    assert decode.joules_per_token.median == pytest.approx(18 * 4 / 100, rel=0.02)
    assert (prefill.is_settled, decode.is_settled, round(decode.seconds)) == (True, True, 12)


@pytest.mark.parametrize(("source", "is_settled"), [("strix", False), ("rapl", True)])
def test_a_short_run_is_marked_unless_the_joules_were_counted(tmp_path, source, is_settled):
    socket = Socket(tmp_path, source, lag_seconds=1)
    energy = TokenMeter(socket.meter, 1).sustain(lambda: socket.request(50, 2, watts=40))
    assert energy.is_settled is is_settled
    assert (energy.watts.median > 39) is is_settled


@pytest.mark.parametrize("source", ["strix", "hwmon"])
def test_a_sensor_that_falls_silent_gives_no_figure(tmp_path, source):
    socket = Socket(tmp_path, source)
    with socket.meter.recording() as recording:
        for socket.unfilled_share in (0, 1, 0):
            socket.spend(3, lambda _: 20)
    assert recording.mean_watts() is None
    assert recording.mean_watts(after_seconds=7) == pytest.approx(20)


def test_a_counter_that_was_reset_is_not_taken_to_have_wrapped(tmp_path):
    socket = Socket(tmp_path, "rapl")
    socket.joules = 3000
    with socket.meter.recording() as recording:
        socket.spend(5, lambda _: 20)
        socket.joules = 1
        socket.spend(5, lambda _: 20)
    assert recording.mean_watts(after_seconds=1) is None


def test_the_counter_is_preferred_and_a_machine_may_have_neither(tmp_path):
    assert find_meter(IGPU_ADDRESS, tmp_path) is None
    put(tmp_path, "gpu_metrics", strix_metrics(9))
    assert find_meter(None, tmp_path) is None
    put_rapl(tmp_path, 5)
    assert find_meter(IGPU_ADDRESS, tmp_path).source.name == "RAPL package"


def test_a_reply_lasts_the_run_but_stays_within_the_context(tmp_path):
    meter, workload = TokenMeter(Socket(tmp_path, "rapl").meter, 10), Workload(256, 32, 3)
    assert 50 < meter.reply_tokens(workload, decode_speed=5) < 60
    assert 256 < meter.reply_tokens(workload, decode_speed=500) < 256 + 32


def test_sampling_goes_on_beside_the_work_and_ends_with_it():
    calls, threads = threading.Semaphore(0), threading.active_count()
    with calling_regularly(calls.release):
        assert [calls.acquire(timeout=60) for _ in range(3)] == [True] * 3
    assert threading.active_count() <= threads
