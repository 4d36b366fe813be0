import pytest

from gemma3n_setup.profiles.products import support_for


@pytest.mark.parametrize(
    ("name", "family", "has_npu"),
    [
        ("AMD Ryzen 9 7940HS w/ Radeon 780M Graphics", "Phoenix", True),
        ("8845hs", "Hawk Point", True),
        ("AMD Ryzen™ 7 PRO 8840U", "Hawk Point", True),
        ("Ryzen 7 8700G", "Hawk Point", True),
        ("AMD Ryzen 7 260 w/ Radeon 780M Graphics", "Hawk Point", True),
        ("AMD Ryzen AI 9 HX PRO 370 w/ Radeon 890M", "Strix Point", True),
        ("Ryzen AI 9 365", "Strix Point", True),
        ("AMD RYZEN AI MAX+ PRO 395 w/ Radeon 8060S", "Strix Halo", True),
        ("AMD Ryzen AI 7 350 w/ Radeon 860M", "Krackan", True),
        ("Ryzen AI 9 HX 470", "Gorgon Point", True),
        ("AMD Ryzen 5 7540U", "a Ryzen without an NPU", False),
        ("AMD Ryzen 9 7945HX", "a Ryzen without an NPU", False),
        ("AMD Ryzen 7 H 255 w/ Radeon 780M Graphics", "a Ryzen without an NPU", False),
        ("AMD Ryzen 5 8500G", "a Ryzen without an NPU", False),
        ("Ryzen 7 8845 HS", "Hawk Point", True),
        ("Ryzen AI9 365", "Strix Point", True),
        ("Ryzen AI 9 H365", "Strix Point", True),
        ("HX370", "Strix Point", True),
        ("Ryzen AI 9 HX470", "Gorgon Point", True),
        ("Ryzen AI Max + 395", "Strix Halo", True),
        ("Ryzen AI Max Plus 395", "Strix Halo", True),
        ("Strix Halo", "Strix Halo", True),
        ("Ryzen AI 7 350 with Microsoft 365", "Krackan", True),
        ("AMD Ryzen AI Z2 Extreme", "Strix Point", True),
        ("AMD Ryzen Z2 Go", "a Ryzen without an NPU", False),
        ("HP Z2 Mini G1a, Ryzen AI Max PRO 385", "Strix Halo", True),
        ("HP Z2 Mini G1a", None, None),
        ("Intel(R) Core(TM) Ultra 7 265K", None, None),
    ],
)
def test_a_processor_is_known_by_its_product_name(name, family, has_npu):
    support = support_for(name)
    assert (support.family, support.has_npu) == (family, has_npu)


def test_an_xdna1_owner_gets_a_plain_answer(cli):
    result = cli("supported", "Ryzen", "7", "8845HS")
    assert result.status == 0
    assert "NPU: not with FastFlowLM" in result.stdout
    assert "NPU: yes with gemma3n-setup" in result.stdout
