"""Writes the scripts with which bash, zsh and fish ask the tool for completions."""

from typer.completion import get_completion_script

PLACES = {
    "bash": "usr/share/bash-completion/completions/gemma3n-setup",
    "zsh": "usr/share/zsh/vendor-completions/_gemma3n-setup",
    "fish": "usr/share/fish/vendor_completions.d/gemma3n-setup.fish",
}
# zsh loads the file at the first Tab, which would otherwise only define the function.
ENDINGS = {"zsh": '_gemma3n_setup_completion "$@"\n'}


def completions() -> dict[str, str]:
    """Return each shell's script by its path in the package."""
    names = {"prog_name": "gemma3n-setup", "complete_var": "_GEMMA3N_SETUP_COMPLETE"}
    return {
        path: f"{get_completion_script(shell=shell, **names)}\n{ENDINGS.get(shell, '')}"
        for shell, path in PLACES.items()
    }
