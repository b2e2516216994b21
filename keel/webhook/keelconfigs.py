"""The configuration under which a NodeConfig is validated."""

import structlog

from keel.api.effective.config import EffectiveConfig
from keel.api.effective.merge import SetError
from keel.errors import KeelError
from keel.kube import keelconfigs, resources
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError

TIMEOUT_SECONDS = 2  # The API server is waiting.

log = structlog.get_logger()


def read(client: Client, namespace: str) -> EffectiveConfig | KeelError:
    """Return the combined KeelConfigs, or why they are unknown. A cache could lack one applied a moment ago."""
    try:
        return keelconfigs.combine(namespace, client.list(Query(resources.KEELCONFIGS, namespace)))
    except (ApiError, SetError) as error:
        if isinstance(error, ApiError) and error.status == 404:
            return EffectiveConfig(namespace)
        log.warning("the KeelConfigs are not known, so faults are only warned of", message=error.message)
        return error
