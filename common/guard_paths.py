"""Names the guard's files: those that its role installs, and those that it writes."""

from gemma3n_setup.common.paths import LOCK, STATE

UNITS = "/etc/systemd/system"
FILES = (
    f"{UNITS}/gemma3n-setup-guard.service",
    f"{UNITS}/gemma3n-setup-guard.timer",
    f"{UNITS}/multi-user.target.wants/gemma3n-setup-guard.service",
    f"{UNITS}/timers.target.wants/gemma3n-setup-guard.timer",
    "/usr/local/libexec/gemma3n-setup-package-hook",
    "/etc/profile.d/gemma3n-setup-guard.sh",
    "/etc/xdg/autostart/gemma3n-setup-guard.desktop",
)
PACKAGE_HOOKS = {
    "apt": "/etc/apt/apt.conf.d/99gemma3n-setup-guard",
    "pacman": "/etc/pacman.d/hooks/zz-gemma3n-setup-guard.hook",
    "dnf": "/etc/dnf/libdnf5-plugins/actions.d/gemma3n-setup-guard.actions",
}

RESULTS = STATE / "guard"
METRICS, NOTICE = RESULTS / "gemma3n-setup.prom", RESULTS / "notice.txt"
# What the guard saw when it last looked, in this boot.
LAST_LOOK = LOCK.with_name("guard-last-look")
# The stack as the guard first saw it in this boot, which is what the Linux kernel has loaded.
STACK_AT_BOOT = LOCK.with_name("stack-at-boot.json")
