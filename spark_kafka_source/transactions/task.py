"""Writes rows in one transaction, and leaves it open."""

from collections.abc import Iterable
from contextlib import nullcontext, suppress
from functools import partial
from itertools import count

from ..client.pool import borrowed
from ..errors import ZKafkaError
from ..options.connection import ConnectionSettings
from ..options.writing import ProducerSettings
from ..produce.identity import Identity
from ..produce.producer import producing
from ..produce.rows import Records
from .coordinators import OPEN, Coordinators
from .names import Names
from .state import NOTHING, Lease, Place, Tally, Transaction

_ABORT_SECONDS = 3  # A courtesy to readers. The driver, the next start or the timeout would do it too.


def identity_for(coordinators: Coordinators, name: str, lease: Lease) -> Identity:
    return Identity(*lease, transactional_id=name, admit=partial(coordinators.add, name, lease))


def tally_of(records: Records) -> Tally:
    return Tally(records.rows.count, records.checksum())


def write_open(
    connection: ConnectionSettings, settings: ProducerSettings, task: int, attempt: int, pieces: Iterable[Records]
) -> Transaction | None:
    """None if there were no rows."""
    assert settings.transactions
    names, timeout = Names(settings.transactions.id), settings.transactions.timeout
    name, lease, identity, tally = "", None, Identity(), NOTHING
    with borrowed(connection) as cluster:
        coordinators = Coordinators(cluster, settings.delivery_timeout)

        def is_free(name: str) -> bool:
            """A retried stage counts attempts from 0 again, while those of its earlier try may still run."""
            return all(state.transaction_state != OPEN for state in coordinators.describe([name]).values())

        def begin(*_: object) -> nullcontext[Identity]:
            nonlocal name, lease, identity
            name = next(filter(is_free, (names.task(task, slot) for slot in count(attempt))))
            lease = coordinators.take_over([name], timeout)[name]
            identity = identity_for(coordinators, name, lease)
            return nullcontext(identity)

        try:
            with producing(connection, settings, begin) as producer:
                for records in pieces:
                    tally = tally.plus(tally_of(records))
                    producer.write(records)
        except BaseException:
            if lease:
                with suppress(ZKafkaError):
                    Coordinators(cluster, _ABORT_SECONDS).end({name: lease}, commit=False)
            raise
    if lease is None:
        return None
    assert identity.first
    return Transaction(task, name, lease, tally, Place(*identity.first))
