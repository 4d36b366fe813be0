"""Lists the releases that get a package, each with its Python."""

from dataclasses import dataclass

# The newest C library that a wheel may ask for. Every target has this or a newer one.
GLIBC_MINOR = 34


@dataclass(frozen=True)
class Target:
    # As in the release's os-release file.
    id: str
    version: str
    codename: str
    # Of its python3 package.
    python_minor: int

    @property
    def name(self) -> str:
        return f"{self.id}{self.version}"

    @property
    def python(self) -> str:
        return f"3.{self.python_minor}"


TARGETS = {
    target.name: target
    for target in (
        Target("debian", "13", "trixie", 13),
        Target("ubuntu", "24.04", "noble", 12),
        Target("ubuntu", "26.04", "resolute", 14),
    )
}
