"""Launches the lab's NPU kernel three times through the real XRT, and prints what the counters say.

usage: count_npu_work.py KERNEL_FOLDER
It needs only the system's Python, and runs in the clone.
"""

import dataclasses
import json
import socket
import subprocess
import sys

sys.path.append("src")
from gemma3n_setup.common.activity import amdxdna, devices, fdinfo, processes
from gemma3n_setup.common.activity.witness import Witness

INPUT_BYTES, OUTPUT_BYTES = 131072, 262144  # of make_kernel.py's design


def main(folder):
    npu, (ours, theirs) = devices.find_npu(), socket.socketpair()
    command = [sys.executable, "inference/npu/worker.py", theirs.fileno(), npu.address]
    command += [f"{folder}/kernel.xclbin", f"{folder}/instructions.bin", "MLIR_AIE", 60_000]
    worker = subprocess.Popen(
        [*map(str, [*command, INPUT_BYTES, OUTPUT_BYTES])], pass_fds=[theirs.fileno()]
    )
    theirs.close()
    replies = ours.makefile("rb")

    def launch():
        ours.sendall(bytes(INPUT_BYTES))
        assert (reply := replies.readline()) == b"ok\n", reply
        replies.read(OUTPUT_BYTES)

    assert (reply := replies.readline()) == b"ok\n", reply
    launch()
    witness = Witness("npu", lambda: {worker.pid})
    seen = {"pid": worker.pid, "idle": dataclasses.astuple(witness.testimony())}
    launch()
    launch()
    seen["working"] = dataclasses.astuple(witness.testimony())

    reading = amdxdna.read(npu, everything=True)
    seen |= {"contexts": [context._asdict() for context in reading.contexts]}
    seen |= {"memory": reading.memory.get(worker.pid), "sensors_errno": reading.sensors_errno}
    clients = (fdinfo.client_of(worker.pid, one) for one in processes.open_nodes(worker.pid))
    seen["clients"] = [dataclasses.asdict(client) for client in clients if client]
    amdxdna.HAS_ARRAYS = (99, 0)
    seen["old_interface"] = [context._asdict() for context in amdxdna.read(npu).contexts]

    worker.kill()
    worker.wait()
    seen["after_kill"] = amdxdna.read(npu).contexts
    print(json.dumps(seen))


if __name__ == "__main__":
    main(sys.argv[1])
