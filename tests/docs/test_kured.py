import re

from tests.bed import tools
from tests.cli import running
from tests.docs import generate

EXAMPLE = tools.REPOSITORY / "examples/kured"


def test_the_page_prints_the_example_and_it_is_valid():
    printed = re.findall(r"```yaml\n(.*?)```", (generate.DOCS / "how-to/from-kured.md").read_text(), re.DOTALL)
    assert printed == [path.read_text().partition("\n")[2] for path in sorted(EXAMPLE.iterdir())]
    done = running.keel_here("validate", "-f", EXAMPLE)
    assert (done.returncode, done.stderr) == (0, "")
