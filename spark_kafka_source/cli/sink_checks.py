"""What `zkafka doctor --sink` asks. It changes nothing, so it is safe beside a running query."""

import time
from collections.abc import Iterator

from ..client.cluster import Cluster
from ..errors import TopicNotFoundError
from ..model import listing
from ..options.sink import SinkSettings
from ..retry import Deadline
from ..transactions import store
from ..transactions.coordinators import Coordinators
from ..transactions.names import Names
from ..transactions.protocol import named
from .session import FIRST_SECONDS, ask


def topic(cluster: Cluster, name: str) -> str:
    found = ask(cluster, FIRST_SECONDS, lambda deadline: cluster.describe([name], deadline, writing=True))
    if name not in found:
        raise TopicNotFoundError("It does not exist. A write would ask the brokers to create it.")
    return f"may be described: {len(found[name].leaders)} partitions"


def transactions(cluster: Cluster, settings: SinkSettings) -> Iterator[tuple[str, str]]:
    """Each line's subject and detail."""
    assert settings.producer.transactions
    names, coordinators = Names(settings.producer.transactions.id), Coordinators(cluster, FIRST_SECONDS)
    coordinators.describe([names.driver])  # Without the right, the list would only be empty.
    states = coordinators.describe([name for name in coordinators.open_ids() if names.is_task(name)])
    yield "Transactions", f"{len(states)} open"
    for name, state in sorted(states.items()):
        age = time.time() - state.transaction_start_time_ms / 1000
        partitions = listing(f"{each.topic}-{number}" for each in state.topics for number in each.partitions)
        yield name, f"open for {age:.0f} s of {state.transaction_timeout_ms / 1000:g}, holding readers of {partitions}"

    def read(deadline: Deadline) -> str:
        decision, outcome = store.read(cluster, names.topic, deadline, create=False)
        if decision is None:
            return f"no batch has been decided in '{names.topic}'"
        if outcome and outcome.lost:
            return f"{named(decision.origin)} lacks the rows of the tasks {listing(outcome.lost)}"
        return f"{named(decision.origin)} is " + (
            "committed" if outcome else "decided, and not yet known to be committed"
        )

    yield "Sink state", ask(cluster, FIRST_SECONDS, read)
