"""From the command line to settings, and asking the cluster with them."""

from argparse import Namespace
from collections.abc import Callable, Collection
from typing import TypeVar

from ..client.cluster import Cluster, ids_of, partitions_of
from ..client.offsets import list_offsets
from ..errors import OptionError
from ..model import EARLIEST, LATEST, Isolation, listing
from ..options.reading import LookupSettings
from ..options.source import SourceSettings, parse
from ..plan.log_bounds import LogBounds
from ..retry import Deadline

T = TypeVar("T")


def names_a_cluster(arguments: Namespace) -> bool:
    return bool(arguments.bootstrap_servers or arguments.config_file or arguments.option)


def names_topics(arguments: Namespace) -> bool:
    options = {name.strip().lower() for name, _ in arguments.option}
    return bool(arguments.topics or options & {"subscribe", "subscribepattern", "assign"})


def settings_from(arguments: Namespace) -> SourceSettings:
    if not names_a_cluster(arguments):
        raise OptionError("Say which cluster, with --bootstrap-servers HOST:PORT or --config-file FILE.")
    flags = {"kafka.bootstrap.servers": arguments.bootstrap_servers, "configFile": arguments.config_file}
    if arguments.topics:
        flags["subscribe"] = ",".join(arguments.topics)
    elif not names_topics(arguments):
        flags["subscribePattern"] = "."
    return parse(dict(arguments.option) | {name: value for name, value in flags.items() if value})


def ask(cluster: Cluster, lookup: LookupSettings, attempt: Callable[[Deadline], T]) -> T:
    deadline = Deadline(lookup.first_timeout)
    goal = f"ask Kafka at {listing(cluster.settings.bootstrap)}"
    return cluster.retry(lambda: attempt(deadline), deadline, goal, "`zkafka doctor` checks each step.")


def logs_of(cluster: Cluster, names: Collection[str], isolation: Isolation, deadline: Deadline) -> LogBounds:
    """Topics that do not exist are left out."""
    topics = cluster.describe(names, deadline)
    tps = partitions_of(topics)
    firsts, ends = (list_offsets(cluster, dict.fromkeys(tps, at), isolation, deadline) for at in (EARLIEST, LATEST))
    return LogBounds(ids_of(topics), {tp: ends[tp] for tp in tps}, firsts)
