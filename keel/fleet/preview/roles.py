"""Whether the agents have checked a plan with the version of a role that is on this machine. Pure."""

from collections.abc import Iterator

from keel.fleet import lookup
from keel.fleet.preview.summary import Forecast


def differences(forecast: Forecast, digest: str, files_digest: str) -> Iterator[str]:
    """Yield a warning for each other version. An agent that names none has no such role, or is of an older release."""
    if lacking := [name for each in forecast.groups if each.prediction.reason == "UnknownType" for name in each.nodes]:
        yield (
            f"{forecast.key}: a role is missing on {lookup.some(sorted(lacking))}, and --roles-path sends none. "
            "Run keel bundle build, put its digest in spec.source, and plan with --bundle."
        )
    others: dict[tuple[str, str], list[str]] = {}
    for group in forecast.groups:
        if (said := group.prediction).role_digest not in ("", digest):
            others.setdefault((said.role_digest, said.role_files_digest), []).extend(group.nodes)
    for (theirs, their_files), nodes in sorted(others.items()):
        where = lookup.some(sorted(nodes))
        if files_digest and their_files == files_digest:
            yield (
                f"{forecast.key}: the role's files on {where} are the same as here, but a collection or a built-in "
                "role that it uses differs, or is missing on one side. The plan is of the agents' version."
            )
        else:
            yield (
                f"{forecast.key}: the role on {where} is another version ({theirs}) than the one here ({digest}). "
                "The plan is of the agents' version. Ship the role, and plan again."
            )
