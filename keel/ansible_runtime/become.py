"""Inside the host: become one of its users for good. The host needs no sudo."""

import os
import pwd

from keel.errors import KeelError


def find(name: str) -> pwd.struct_passwd:
    """Return the user that become_user gives by name or number. sudo writes a number as #1000."""
    try:
        return pwd.getpwnam(name)
    except (KeyError, ValueError):
        number = name.removeprefix("#")
        if found := next((user for user in pwd.getpwall() if str(user.pw_uid) == number), None):
            return found
    message = f"become_user is {name}, and the host's /etc/passwd has no such user. Add it first, or correct the name."
    raise KeelError(reason="RoleFailed", message=message)


def switch_to(user: pwd.struct_passwd | None) -> None:
    """Give up root, with its saved IDs and capabilities, if there is a user.

    The kernel then closes this process's /proc entry to that user, and its descriptors close on exec. So nothing that
    it starts can reach the agent's files.
    """
    if user is None:
        return
    try:
        os.initgroups(user.pw_name, user.pw_gid)
    except PermissionError:  # A user namespace has one user.
        raise KeelError(reason="NotPrivileged", message=f"To become {user.pw_name}, run Keel as root.") from None
    os.setresgid(user.pw_gid, user.pw_gid, user.pw_gid)
    os.setresuid(user.pw_uid, user.pw_uid, user.pw_uid)
    os.environ.update(HOME=user.pw_dir, USER=user.pw_name, LOGNAME=user.pw_name, SHELL=user.pw_shell or "/bin/sh")
