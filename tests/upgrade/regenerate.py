"""`python -m tests.upgrade.regenerate [RELEASE...]` runs releases from git history, and stores what they leave."""

import json
import sys
import tempfile
from pathlib import Path

from tests.upgrade import installation, releases, stored


def main():
    for release in sys.argv[1:] or releases.ALL:
        if not releases.is_in_history(release):
            sys.exit(f"{release} is not in this checkout's history. Use a full clone, or run `git fetch --unshallow`.")
        with (
            tempfile.TemporaryDirectory() as directory,
            installation.written_by(release, Path(directory)) as installed,
        ):
            sample = stored.capture(installed)
        stored.path(release).write_text(json.dumps(sample, indent=1) + "\n")
        print(f"Wrote {stored.path(release)}")


if __name__ == "__main__":
    main()
