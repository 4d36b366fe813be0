"""Every number and offset that we parse is what a compiler makes of Debian's newest Linux headers."""

import json
import struct

import pytest

from gemma3n_setup.checks.collect.probes import open_node
from gemma3n_setup.checks.facts import npu
from gemma3n_setup.common.activity import amdxdna, gpu_metrics, processes
from tests.lab.disk import HERE, add_backports, scratch_disk
from tests.machines import ACCEL, printed, ready

pytestmark = [pytest.mark.lab, pytest.mark.slow]
# gpu_metrics is in no header package. Its header includes one of the kernel's, for macros alone.
COMPILE = """
apt-get install -y gcc libc6-dev >&2
apt-get install -y -t trixie-backports linux-libc-dev linux-source >&2
cd /work
tar -xf /usr/src/linux-source-*.tar.xz --wildcards --occurrence --transform 's,.*/,,' '*/kgd_pp_interface.h'
mkdir linux; touch linux/units.h
cc -I. -o layouts /source/guest/kernel_layouts.c
./layouts
"""


def type_of(version):
    return "gpu_metrics_v{}_{}".format(*version)


@pytest.fixture(scope="module")
def headers():
    lines = []
    for version, layout in gpu_metrics.LAYOUTS.items():
        lines += [f"SIZE({type_of(version)});"]
        lines += [f"FIELD({type_of(version)}, {name});" for name in layout.fields]
    with scratch_disk() as disk:
        add_backports(disk)
        disk.write("/work/gpu_metrics_fields.h", "\n".join(lines))
        output = disk.execute(COMPILE, f"{HERE}:/source")
    return dict(line.split(" ", 1) for line in output.splitlines())


def test_the_numbers(headers):
    ours = {
        "DRM_IOCTL_VERSION": amdxdna.DRM_VERSION,
        "DRM_IOCTL_AMDXDNA_GET_INFO": amdxdna.GET_INFO,
        "DRM_IOCTL_AMDXDNA_GET_ARRAY": amdxdna.GET_ARRAY,
        "DRM_AMDXDNA_QUERY_SENSORS": amdxdna.INFO_SENSORS,
        "DRM_AMDXDNA_QUERY_HW_CONTEXTS": amdxdna.INFO_CONTEXTS,
        "DRM_AMDXDNA_HW_CONTEXT_ALL": amdxdna.ARRAY_CONTEXTS,
        "DRM_AMDXDNA_BO_USAGE": amdxdna.ARRAY_BUFFERS,
        "AMDXDNA_SENSOR_TYPE_POWER": amdxdna.POWER_SENSOR,
        "AMDXDNA_SENSOR_TYPE_COLUMN_UTILIZATION": amdxdna.COLUMN_SENSOR,
    }
    assert {name: int(headers[name]) for name in ours} == ours
    assert f"pid:[{headers['PID_NS_INIT_INO']}]" == processes.HOSTS_PID_NAMESPACE


@pytest.mark.parametrize(
    ("name", "layout", "values"),
    [
        ("drm_version", amdxdna.VERSION, (1, 2)),
        ("amdxdna_drm_get_info", amdxdna.INFO_REQUEST, (1, 2, 3 << 40)),
        ("amdxdna_drm_get_array", amdxdna.ARRAY_REQUEST, (1, 2, 3, 4 << 40)),
        ("amdxdna_drm_query_sensor", amdxdna.SENSOR, (1 << 20, -3, 2)),
        ("amdxdna_drm_bo_usage", amdxdna.BUFFERS, (-1, 2 << 40)),
        ("metrics_table_header", gpu_metrics.HEADER, (264, 3, 1)),
    ],
)
def test_a_structure(headers, name, layout, values):
    assert layout.unpack(bytes.fromhex(headers[name])) == values


def test_both_interfaces_contexts(headers):
    old, new = (
        bytes.fromhex(headers[f"amdxdna_drm_{name}"]) for name in ("query_hwctx", "hwctx_entry")
    )
    expected = amdxdna.Context(
        id=1, first_column=2, columns=3, pid=-4, submissions=5 << 40, completions=6 << 40
    )
    assert (
        amdxdna.Reading(raw_contexts=old + new[: amdxdna.CONTEXT.size]).contexts == [expected] * 2
    )


@pytest.mark.parametrize("version", [(2, 1), (3, 0)])
def test_gpu_metrics(headers, version):
    layout = gpu_metrics.LAYOUTS[version]
    ours = {
        name: f"{one.offset} {struct.calcsize(one.format)}" for name, one in layout.fields.items()
    }
    assert {name: headers[f"{type_of(version)}.{name}"] for name in ours} == ours
    assert int(headers[type_of(version)]) == layout.size


def test_the_doctors_own_queries(headers):
    raw = {
        "metadata": headers["amdxdna_drm_query_aie_metadata"],
        "firmware": headers["amdxdna_drm_query_firmware_version"],
        "power_mode": headers["amdxdna_drm_get_power_mode"],
    }
    parameters = ("QUERY_AIE_METADATA", "QUERY_FIRMWARE_VERSION", "GET_POWER_MODE")
    theirs = [
        (int(headers[f"DRM_AMDXDNA_{name}"]), len(reply) // 2)
        for name, reply in zip(parameters, raw.values(), strict=True)
    ]
    assert theirs == [*open_node.QUERIES.values(), open_node.POWER_MODE]
    assert (open_node.DRM_VERSION, open_node.GET_INFO) == (amdxdna.DRM_VERSION, amdxdna.GET_INFO)
    machine = ready().command(
        f"open {ACCEL}", printed(json.dumps(raw | {"driver": headers["drm_version"]}))
    )
    assert npu.answers(machine.snapshot.evidence) == npu.Answers("1.2", "1.2.3.4", 8, 4)
