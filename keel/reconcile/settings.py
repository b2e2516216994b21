"""What holds for every run of a process."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    root: Path
    state_dir: Path
    timeout: timedelta
    """For one Ensure, and again for each restart."""
    default_interval: timedelta = timedelta(minutes=10)
    check: bool = False
    diff: bool = False
    restart: bool = True
    reboot: bool = True
    """Whether a reboot that a config allows and needs would be made."""
    always_run: bool = False
    """Run the role even if its footprint shows that it has nothing to do."""
    heeds_rollbacks: bool = True
    """Leave a revision alone once it has been rolled back."""
    allow_redirect_verify_drop: bool = False
    """A redirected repository goes without its key, unless the redirect has one."""
