import pytest

from gemma3n_setup.common.files import staged_folder


def test_a_staged_folder_replaces_the_old_one_only_on_success(tmp_path):
    target = tmp_path / "tool"
    with staged_folder(target) as staging:
        (staging / "first").touch()

    def fail_half_way():
        with staged_folder(target) as staging:
            (staging / "second").touch()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_half_way()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["first", "tool"]
