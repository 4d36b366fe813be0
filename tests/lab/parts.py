"""What the lab compiles or generates once: the shims, the test kernels, the local repositories."""

from tests.lab.disk import HERE, add_backports, cached, scratch_disk


def parts():
    def build(folder):
        with scratch_disk() as builder:
            add_backports(builder)
            builder.execute(
                "sh /source/guest/build-parts.sh", f"{HERE}:/source", f"{folder}:/parts"
            )

    guest = ("build-parts.sh", "make_kernel.py", "make_repositories.py")
    sources = [*sorted(HERE.glob("shims/*")), *(HERE / "guest" / name for name in guest)]
    return cached("parts", sources, build)
