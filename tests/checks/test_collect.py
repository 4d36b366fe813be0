import json
import os
import subprocess
import sys

from gemma3n_setup.checks.collect.bundle import collector_bundle
from gemma3n_setup.checks.collect.readers import Command, Files, Listing
from gemma3n_setup.checks.collect.sources import rocblas_kernels
from gemma3n_setup.checks.snapshot import snapshot_of


def test_only_the_allowed_part_of_a_file_is_kept(tmp_path):
    (tmp_path / "a.conf").write_bytes(b"TOKEN=secret\r\n\xff\r\nWANTED=1 # why\r\n")
    (tmp_path / "b.conf").write_text("TOKEN=secret\n")
    readings = Files([f"{tmp_path}/*.conf"], r"WANTED=\S*").read()
    assert readings == [{"path": f"{tmp_path}/a.conf", "lines": {"3": "WANTED=1"}}]


def test_a_dangling_link_is_not_listed(tmp_path):
    (tmp_path / "image.1").touch()
    (tmp_path / "npu.sbin").symlink_to("image.1")
    (tmp_path / "npu_7.sbin").symlink_to("gone")
    assert Listing([f"{tmp_path}/npu*"]).read() == [
        {"path": f"{tmp_path}/npu.sbin", "target": "image.1"}
    ]


def test_thousands_of_kernels_shrink_to_one_of_each_kind(tmp_path):
    for index in range(500):
        (tmp_path / f"TensileLibrary_Type_{index}_gfx1100.co").touch()
    (tmp_path / "gfx1151").mkdir()
    (tmp_path / "gfx1151/TensileLibrary_lazy_gfx1151.dat.zlib").touch()
    names = [entry["path"].rpartition("/")[2] for entry in rocblas_kernels(str(tmp_path)).read()]
    assert names == ["TensileLibrary_Type_0_gfx1100.co", "TensileLibrary_lazy_gfx1151.dat.zlib"]


def test_a_command_that_hangs_or_is_missing_is_recorded_as_such():
    hung = Command(["sh", "-c", "echo so far; sleep 600 & sleep 600"], seconds=0.5).read()
    assert (hung["status"], hung["stdout"]) == (None, "so far")
    assert Command(["no-such-program"]).read() == {"errno": 2}


def test_the_bundle_runs_in_a_python_with_nothing_installed(tmp_path):
    (tmp_path / "collector.zip").write_bytes(collector_bundle())
    script = (
        f"import sys; sys.path.append('{tmp_path}/collector.zip');"
        "from gemma3n_setup.checks.collect.machine import main; main()"
    )
    printed = subprocess.check_output([sys.executable, "-I", "-S", "-c", script], timeout=120)
    assert snapshot_of(json.loads(printed)[0]).evidence.kernel_release == os.uname().release
