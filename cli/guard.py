"""Starts the guard, for its unit and its package hook. It is not a public interface.

It goes round the command line's parser, whose imports would take longer than its own work.
"""

import os
import sys
import syslog

from gemma3n_setup.common.errors import BadInput, plain_errors

# systemd takes this at the start of a line as the priority "warning".
AS_WARNING = "<4>"


def check() -> None:
    from gemma3n_setup.provision.guard import schedule

    if not (due := schedule.check_that_is_due()):
        return
    from gemma3n_setup.cli.render.guard import notice_on
    from gemma3n_setup.provision.guard.checking import examine_and_publish

    for line in examine_and_publish(due, notice_on).splitlines():
        print(AS_WARNING + line)


def packages() -> None:
    from gemma3n_setup.provision.guard.package_hook import forecast

    if found := forecast():
        from gemma3n_setup.cli.render.guard import warning_on

        warning = warning_on(found)
        print(warning, end="")
        syslog.openlog("gemma3n-setup-guard")  # nobody watches an unattended upgrade
        for line in warning.splitlines():
            syslog.syslog(syslog.LOG_WARNING, line)


def main() -> None:
    with plain_errors():
        action = {"check": check, "packages": packages}.get(" ".join(sys.argv[1:]))
        if action is None or os.geteuid() != 0:
            raise BadInput("The guard runs as root, with `check` or `packages`.")
        action()


if __name__ == "__main__":
    main()
