import os
import stat

import pytest

from keel.state import store
from tests import samples
from tests.reconcile.passes import Passes

STEPS = {1: lambda fields: {"count": int(fields["text"])}, 2: lambda fields: {"counts": [fields["count"]]}}
FORMAT = store.Format(3, lambda fields: fields["counts"], STEPS)


@pytest.mark.parametrize(
    "content", [b'{"version": 1, "text": "7"}', b'{"version": 2, "count": 7}', FORMAT.encode({"counts": [7]})]
)
def test_an_earlier_version_goes_through_each_later_migration(content):
    assert FORMAT.decode(content) == [7]


@pytest.mark.parametrize(
    ("content", "newer"),
    [(b'{"version": 4}', True), (b'{"version": 0}', False), (b'{"version": 3}', False), (b"[]", False), (b"", False)],
)
def test_a_later_version_is_told_from_damage(content, newer):
    with pytest.raises(store.UnreadableError) as caught:
        FORMAT.decode(content)
    assert bool(caught.value.newer) == newer


def test_a_fifo_in_place_of_any_stored_file_holds_up_no_run(tmp_path):
    def config(content):
        return samples.nodeconfig(params={"path": "/app", "content": content})

    passes = Passes(tmp_path / "root")
    passes.apply(config("old"))
    names = [*passes.state_dir.rglob("*.json"), *(each / ".new" for each in passes.state_dir.glob("**/"))]
    names += [passes.state_dir / name for name in ("sensitive-paths.json", "secret-values.json", "modules/1-1.json")]
    for path in names:
        path.unlink(missing_ok=True)
        os.mkfifo(path)

    [outcome] = passes.apply(config("new"))

    assert (outcome.reason, (passes.root / "app").read_text()) == ("Changed", "new")
    [record] = passes.state_dir.glob("journal/*")
    assert stat.S_ISREG(record.stat().st_mode)
