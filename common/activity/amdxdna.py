"""Asks amdxdna for its contexts' counters and its sensors, unless the NPU sleeps.

Every query would wake the NPU, and keeps it awake for five seconds more.
Layouts: Linux's include/uapi/drm/amdxdna_accel.h.
"""

import array
import errno
import fcntl
import os
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from gemma3n_setup.common.activity.devices import Device

DRM_VERSION, GET_INFO, GET_ARRAY = 0xC0406400, 0xC0106447, 0xC018644A
INFO_SENSORS, INFO_CONTEXTS, ARRAY_CONTEXTS, ARRAY_BUFFERS = 4, 5, 0, 6
# The interface that brought each query. An unknown one would put an error in the kernel's log.
HAS_ARRAYS, HAS_SENSORS, HAS_BUFFERS = (0, 1), (0, 7), (0, 8)

VERSION = struct.Struct("<ii56x")  # major, minor
INFO_REQUEST = struct.Struct("<IIQ")  # param, buffer_size, buffer
ARRAY_REQUEST = struct.Struct("<III4xQ")  # param, element_size, num_element, buffer
# Both interfaces' entries begin so. The rest of the newer one is of no use here.
CONTEXT = struct.Struct("<III4xqQQ24x")
SENSOR = struct.Struct("<64xI92xbB6x")  # input, unitm, type
BUFFERS = struct.Struct("<qQ16x")  # pid, total_usage
POWER_SENSOR, COLUMN_SENSOR, UNFILLED = 0, 1, 0xFFFFFFFF

MOST_CONTEXTS, MOST_SENSORS = 256, 16
ANSWER_SECONDS = 3
_asking = threading.Lock()


class Unreadable(Exception):
    """Says why the NPU's counters cannot be seen."""


class Asleep(Unreadable):
    """Says that the NPU was not asked, since that would have woken it."""


class Context(NamedTuple):
    id: int
    first_column: int
    columns: int
    # As the host's pid namespace has it.
    pid: int
    submissions: int
    completions: int


@dataclass
class Reading:
    interface: tuple[int, int] = (0, 0)
    raw_contexts: bytes = b""
    raw_sensors: bytes = b""
    sensors_errno: int | None = None
    # The bytes of each process's buffers, by pid.
    memory: dict[int, int] = field(default_factory=dict)

    @property
    def contexts(self) -> list[Context]:
        return [Context(*fields) for fields in CONTEXT.iter_unpack(self.raw_contexts)]

    def _sensors(self, kind: int) -> list[float]:
        return [
            value * 10.0**exponent
            for value, exponent, its_kind in SENSOR.iter_unpack(self.raw_sensors)
            if its_kind == kind and value != UNFILLED
        ]

    @property
    def watts(self) -> float | None:
        """Return the power on the NPU's own rail, which is a small part of what its work costs."""
        return next(iter(self._sensors(POWER_SENSOR)), None)

    @property
    def column_loads(self) -> list[float]:
        return self._sensors(COLUMN_SENSOR)


def read(npu: Device, everything: bool = False) -> Reading:
    """Return the contexts, and with `everything` the sensors and memory too. Raise Unreadable."""
    if npu.is_asleep():
        raise Asleep("the NPU is asleep")
    return _within_deadline(lambda: _ask(npu, everything))


def _within_deadline(ask: Callable[[], Reading]) -> Reading:
    """Ask in a thread, since a query waits for the driver's lock, which a hung NPU can hold."""
    outcome: list[Reading | OSError] = []

    def work() -> None:
        try:
            outcome.append(ask())
        except OSError as error:
            outcome.append(error)
        finally:
            _asking.release()

    if _asking.acquire(timeout=ANSWER_SECONDS):
        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        thread.join(ANSWER_SECONDS)
    if not outcome:
        raise Unreadable(f"the NPU's driver gave no answer within {ANSWER_SECONDS} s")
    if isinstance(outcome[0], OSError):
        raise Unreadable(f"the NPU cannot be asked: {outcome[0].strerror}")
    return outcome[0]


def _ask(npu: Device, everything: bool) -> Reading:
    node = os.open(npu.node, os.O_RDWR)
    try:
        reading = Reading(VERSION.unpack(fcntl.ioctl(node, DRM_VERSION, bytes(VERSION.size))))
        reading.raw_contexts = _contexts(node, reading.interface)
        if everything and reading.interface >= HAS_SENSORS:
            try:
                reading.raw_sensors = _records(node, INFO_SENSORS, SENSOR, MOST_SENSORS)
            except OSError as error:  # they come from amd_pmf, which many machines lack
                reading.sensors_errno = error.errno
        if everything and reading.interface >= HAS_BUFFERS:
            with suppress(OSError):
                for pid in {context.pid for context in reading.contexts}:
                    reply = _array(node, ARRAY_BUFFERS, BUFFERS, 1, BUFFERS.pack(pid, 0))
                    reading.memory |= dict(BUFFERS.iter_unpack(reply))
        return reading
    finally:
        os.close(node)


def _contexts(node: int, interface: tuple[int, int]) -> bytes:
    if interface >= HAS_ARRAYS:
        try:
            return _array(node, ARRAY_CONTEXTS, CONTEXT, MOST_CONTEXTS)
        except OSError as error:
            # AMD's own drivers number their interfaces in another way.
            if error.errno not in (errno.EINVAL, errno.ENOTTY, errno.EOPNOTSUPP):
                raise
    return _records(node, INFO_CONTEXTS, CONTEXT, MOST_CONTEXTS)


def _array(
    node: int, parameter: int, layout: struct.Struct, room: int, given: bytes = b""
) -> bytes:
    """Return GET_ARRAY's entries. The driver cuts each to the size that we ask for."""
    reply = array.array("B", given.ljust(room * layout.size, b"\0"))
    request = ARRAY_REQUEST.pack(parameter, layout.size, room, reply.buffer_info()[0])
    _, size, count, _ = ARRAY_REQUEST.unpack(fcntl.ioctl(node, GET_ARRAY, request))
    if count and size != layout.size:
        raise OSError(errno.EINVAL, f"its entries have {size} bytes")
    return reply.tobytes()[: count * size]


def _records(node: int, parameter: int, layout: struct.Struct, room: int) -> bytes:
    """Return GET_INFO's records, up to the first that it left empty.

    The size that it writes back is no guide: for contexts, some versions give the bytes left over.
    """
    reply = array.array("B", bytes(room * layout.size))
    fcntl.ioctl(node, GET_INFO, INFO_REQUEST.pack(parameter, len(reply), reply.buffer_info()[0]))
    content = reply.tobytes()
    count = -(-len(content.rstrip(b"\0")) // layout.size)
    return content[: count * layout.size]
