import pytest

from gemma3n_setup.common.errors import BadInput
from gemma3n_setup.profiles.loader import load_profile
from gemma3n_setup.profiles.network import network_environment, with_callers_network
from gemma3n_setup.profiles.sizes import UNLIMITED, parse_size


def load(tmp_path, content):
    path = tmp_path / "mine.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_profile(str(path))


def test_the_780m_profile():
    profile = load_profile("780m-96gb")
    assert (profile.hsa_override.version, profile.hsa_override.force) == ("11.0.0", False)
    sizes = (profile.memlock.limit, profile.budgets.system_memory, profile.budgets.vram)
    assert [parse_size(size) >> 30 for size in sizes] == [98, 80, 14]


def test_a_file_extends_a_file_that_extends_a_built_in(tmp_path):
    (tmp_path / "site.toml").write_text('extends = "780m-96gb"\nca_bundle = "ca.pem"\n')
    profile = load(tmp_path, 'extends = "site.toml"\n[hsa_override]\nforce = true\n')
    assert (profile.name, profile.hsa_override.version, profile.hsa_override.force) == (
        "mine",
        "11.0.0",
        True,
    )
    assert profile.ca_bundle == str(tmp_path / "ca.pem")


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = 'description = "Büro"\n\n[memlock]\nlimit = "98GB"\n'
    assert load(tmp_path, b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()) == load(
        tmp_path, text
    )


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("[memlok]\n", "unknown key memlok. Did you mean memlock"),
        ("[rocm]\ninstal = false\n", "Did you mean rocm.install"),
        ("[repositories.amd-rocm]\nurl = 'x'\n", "Did you mean repositories.amd-rocm.uri"),
        ("[repositories.amd]\n", "no repository 'amd'"),
        ("[rocm]\ninstall = 'no'\n", "rocm.install: Expected `bool`"),
        ("[memlock]\nlimit = '98'\n", "memlock.limit: '98' is not a size"),
        ("[memlock]\nlimit = '8 MiB'\n", "at least 100 MiB"),
        ("[hsa_override]\nversion = '11.0'\n", "hsa_override.version: '11.0'"),
        ('[repositories.amd-rocm]\nuri = "http://a\\nTrusted: yes"\n', "not an http"),
        (
            "[tuning]\nnpu_power = 'trubo'\n",
            "tuning.npu_power: it cannot be 'trubo'. Did you mean turbo",
        ),
        ("[tuning]\nplatform_profile = '{{ x }}'\n", "tuning.platform_profile: it cannot be"),
        ("[tuning]\ngtt = '98'\n", "tuning.gtt: '98' is not a size"),
        ("[budgets]\nvram = '14 Gigs'\n", "budgets.vram: '14 Gigs' is not a size"),
        ("[tuning]\ngtt = 98\n", "tuning.gtt: Expected `str`"),
        ("extends = 'mine.toml'\n", "extends itself"),
        ("extends = ['default']\n", "extends: give one"),
        ("# all of it lost\n", "sets nothing"),
        ("limit = \n", "not valid TOML"),
        ("a = 1".encode("utf-16"), "not UTF-8"),
        (b"#" * (2 << 20), "limit of 1 MiB"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_profile_names_the_file_and_the_problem(tmp_path, content, complaint):
    with pytest.raises(BadInput, match=r"mine\.toml") as refused:
        load(tmp_path, content)
    assert complaint in str(refused.value)


def test_a_mistyped_name_gets_the_nearest():
    with pytest.raises(BadInput, match="Did you mean minimal"):
        load_profile("minmal")


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("98GB", 98 << 30),
        ("98 GiB", 98 << 30),
        ("1.5g", 3 << 29),
        (" 512 mb", 512 << 20),
        ("Unlimited", UNLIMITED),
    ],
)
def test_sizes_are_read_as_people_type_them(text, size):
    assert parse_size(text) == size


def test_network_settings_default_to_the_callers(tmp_path, monkeypatch):
    monkeypatch.setenv("https_proxy", "http://callers:3128")
    monkeypatch.setenv("PIP_INDEX_URL", "https://callers/simple")
    variables = network_environment(
        with_callers_network(load(tmp_path, "pip_index = 'https://own'"))
    )
    assert (variables["HTTP_PROXY"], variables["PIP_INDEX_URL"]) == (
        "http://callers:3128",
        "https://own",
    )


def test_a_folder_of_wheels_starts_at_the_profile(tmp_path):
    (tmp_path / "p.toml").write_text('npu_kernel.wheels = "wheels"')
    assert load_profile(str(tmp_path / "p.toml")).npu_kernel.wheels == str(tmp_path / "wheels")


def test_a_path_with_a_null_is_refused(tmp_path):
    (tmp_path / "p.toml").write_text('extends = "a\\u0000.toml"')
    with pytest.raises(BadInput, match="cannot be a path"):
        load_profile(str(tmp_path / "p.toml"))
