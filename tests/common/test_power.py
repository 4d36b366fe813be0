import pytest
from hypothesis import given
from hypothesis import strategies as st

from gemma3n_setup.common.activity import gpu_metrics, power
from tests import power_sensors
from tests.chips import IGPU_ADDRESS
from tests.power_sensors import phoenix_metrics, put, put_rapl, strix_metrics


def test_strix_gives_the_npus_load_and_each_power():
    columns = (46, "8H", 100, 80, 60, 0, *[0xFFFF] * 4)
    content = strix_metrics(18.5, (6, "H", 5125), columns, (116, "H", 1020), (256, "I", 1_000_000))
    assert gpu_metrics.parse(content) == ((3, 0), 18.5, 1.02, 60, 51.25, 1)


def test_phoenix_gives_the_sockets_power_and_nothing_of_the_npu():
    assert gpu_metrics.parse(phoenix_metrics(27.25)) == ((2, 1), 27.25, None, None, None, None)


def test_a_field_of_all_ones_is_unfilled():
    assert gpu_metrics.parse(strix_metrics(None)) == ((3, 0), None, None, None, None, None)
    assert gpu_metrics.parse(strix_metrics(65.535)).socket_watts == 65.535  # all ones of 16 bits


@pytest.mark.parametrize(
    "content",
    [
        b"",
        strix_metrics(20)[:200],
        power_sensors.gpu_metrics((3, 1), 264),
        power_sensors.gpu_metrics((2, 2), 120),
        power_sensors.gpu_metrics((3, 0), 272),
    ],
    ids=["empty", "cut short", "3.1", "2.2", "another size"],
)
def test_an_unknown_layout_is_refused(content):
    assert gpu_metrics.parse(content) is None


@given(st.binary(min_size=260, max_size=260))
def test_any_values_are_read_as_numbers_that_are_not_negative(body):
    _, *values = gpu_metrics.parse(strix_metrics(None)[:4] + body)
    assert all(value is None or value >= 0 for value in values)


def test_the_sensor_follows_its_file_and_states_its_filter(tmp_path):
    put(tmp_path, "gpu_metrics", strix_metrics(12, (256, "I", 500_000)))
    put(tmp_path, "hwmon/hwmon3/power1_average", 99_000_000)
    sensor = power.socket_sensor(IGPU_ADDRESS, tmp_path)
    assert (sensor.name, sensor.filter_seconds) == ("amdgpu gpu_metrics", 0.5)
    put(tmp_path, "gpu_metrics", strix_metrics(31))
    assert sensor.read_watts() == 31
    put(tmp_path, "gpu_metrics", b"")
    assert sensor.read_watts() is None


@pytest.mark.parametrize("metrics", [strix_metrics(None), power_sensors.gpu_metrics((4, 0), 300)])
def test_hwmon_stands_in_for_metrics_that_give_no_power(tmp_path, metrics):
    put(tmp_path, "gpu_metrics", metrics)
    put(tmp_path, "hwmon/hwmon3/power1_average", "")
    put(tmp_path, "hwmon/hwmon3/power1_input", 14_250_000)
    sensor = power.socket_sensor(IGPU_ADDRESS, tmp_path)
    assert (sensor.name, sensor.read_watts()) == ("amdgpu power1_input", 14.25)


def test_a_discrete_cards_power_is_never_taken_for_the_sockets(tmp_path):
    card = "0000:03:00.0"
    put(tmp_path, "gpu_metrics", power_sensors.gpu_metrics((1, 3), 120), card)
    put(tmp_path, "hwmon/hwmon0/power1_average", 120_000_000, card)
    assert power.socket_sensor(IGPU_ADDRESS, tmp_path) is None
    assert power.socket_sensor(card, tmp_path) is None


def test_rapl_is_used_only_where_it_can_be_read(tmp_path):
    put_rapl(tmp_path, 65_530)
    counter = power.package_counter(tmp_path)
    before = counter.read_joules()
    put_rapl(tmp_path, 65_540)
    assert counter.used_between(before, counter.read_joules()) == pytest.approx(10)
    (tmp_path / power.RAPL_PACKAGE / "energy_uj").unlink()
    assert power.package_counter(tmp_path) is None
