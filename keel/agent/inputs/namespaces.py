"""One resource, watched in each of the agent's namespaces."""

from collections.abc import Callable, Sequence

from keel.kube.resources import Object
from keel.kube.watch import Watch


class NamespaceWatches:
    """Holds a watch for each namespace, or with no namespaces, one for them all under the scope None."""

    def __init__(self, namespaces: Sequence[str], new_watch: Callable[..., Watch]) -> None:
        scopes: Sequence[str | None] = list(namespaces) or [None]
        self.by_scope = {scope: new_watch(namespace=scope) for scope in scopes}

    def start(self) -> None:
        for watch in self.by_scope.values():
            watch.start()

    def stop(self) -> None:
        for watch in self.by_scope.values():
            watch.stop()

    def covering(self, key: str) -> Watch | None:
        """Return the watch that covers a namespace, or a namespace/name."""
        return self.by_scope.get(None) or self.by_scope.get(key.partition("/")[0])

    def get(self, key: str) -> Object | None:
        watch = self.covering(key)
        return watch.get(key) if watch else None

    def items(self) -> dict[str, Object]:
        return {key: each for watch in self.by_scope.values() for key, each in watch.items().items()}
