"""Exactly once, as steps that yield requests and take their answers. No I/O and no clock.

Each task writes one transaction and leaves it open. The driver stores a decision that names them all, commits them,
and records the outcome. Any process may die at any step, or freeze and wake beside its successor. The rules:

1. A transaction is committed only once a stored decision names it, and only under the lease that wrote it.
2. Planning takes the driver's id over and then reads the state. The decision is stored under that same lease. So no
   decision is stored unless its driver knew of all earlier ones.
3. Planning finishes the last decision before any task starts.
4. Anyone may abort any transaction at any time, as a timeout does. That ends the lease, so a task cannot go on to
   write half of its rows. Only to spare its successor does a replaced driver leave others' transactions alone.
5. A refused commit does not say whether the transaction had been committed before. Its coordinator or the log must
   show that. If neither does, the sink stops.
6. An outcome states facts, so it needs no lease.
7. A decided batch that comes again is written only where it was lost. If nothing of it is visible, it is written anew.
   Otherwise the lost tasks must bring the same rows as before, and the whole batch as many.
8. Nothing else is written while part of a batch is visible and part is lost.
9. One run decides a batch once, and a sink serves one query at a time, whose batches never go back.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from ..errors import CheckpointError, ClusterError, DataLossError, OptionError
from ..logger import log
from ..model import listing
from .names import Names
from .requests import Commit, Decide, Describe, Fate, Inspect, ListOpen, ReadState, Record, Stage, Steps, TakeOver
from .state import NOTHING, UNNAMED, Decision, Lease, Origin, Outcome, Tally, Transaction

_MOST_SPENT = 0.9  # Of a transaction's timeout. The rest is for deciding and committing.
_MOST_FORMER = 100
_OF_NO_DECISION = Outcome(Lease(-1, -1), ())
_NEW_ID = "choose a new kafka.transactional.id"


class Plan(NamedTuple):
    """What planning found, for the tasks and the commit."""

    names: Names
    lease: Lease
    last: Origin | None  # Of the last decision.
    tally: Tally  # Of its batch.
    visible_rows: int
    missing: Mapping[int, Tally]  # By task. Empty if nothing is visible, since then nothing is owed.
    former: tuple[str, ...]


class Report(NamedTuple):
    """A task's, to the commit."""

    plan: Plan
    origin: Origin
    tally: Tally  # Of its rows, written or not.
    transaction: Transaction | None  # None if it wrote nothing.


def recover(names: Names) -> Steps[Plan]:
    """Planning."""
    lease = (yield TakeOver([names.driver]))[names.driver]
    decision, outcome = yield ReadState()
    if decision is None:
        yield Record(_OF_NO_DECISION)  # A missing right is to show before the first row is written.
    if decision and not outcome:
        outcome = yield from _finish(names, lease, decision)
    else:
        yield from _abort_the_rest(names, lease)
    if decision is None:
        return Plan(names, lease, None, NOTHING, 0, {}, ())
    lost = {each.task: each.tally for each in decision.transactions if each.task in outcome.lost}
    visible = decision.earlier_rows + sum(each.tally.rows for each in decision.transactions if each.task not in lost)
    return Plan(names, lease, decision.origin, decision.tally, visible, lost if visible else {}, decision.former)


def must_write(plan: Plan, origin: Origin, task: int) -> bool:
    """Raises if these rows may not be written at all."""
    return not _is_replay(plan, origin) or task in plan.missing


def commit(reports: Sequence[Report]) -> Steps[None]:
    """With one report for each task. If it fails, `abandon` follows."""
    plan, origin = reports[0].plan, reports[0].origin
    tally = reduce(Tally.plus, (report.tally for report in reports))
    transactions = [report.transaction for report in reports if report.transaction]
    replay = _is_replay(plan, origin)
    if replay and {each.task: each.tally for each in transactions} != plan.missing:
        raise _incomplete(plan, "The replay gave those tasks other rows, as a query that is not deterministic does")
    if replay:
        _check_same_batch(plan, origin, tally)
    statuses = yield Describe([each.id for each in transactions])
    for each in transactions:
        status = statuses.get(each.id)
        if not status or (status.lease, status.stage) != (each.lease, Stage.OPEN) or status.spent > _MOST_SPENT:
            if not (yield from _holds(plan.names, plan.lease)):
                raise _replaced(plan, origin)
            raise ClusterError(
                f"The transaction {each.id} was aborted or is about to time out, so nothing of {named(origin)} is "
                "committed. Start the query again. If batches take that long, limit their size or raise "
                "kafka.transaction.timeout.ms."
            )
    displaced = [plan.last.query] if plan.last and plan.last.query and plan.last.query != origin.query else []
    decision = Decision(
        plan.lease,
        origin,
        tuple(each._replace(started=statuses[each.id].started) for each in transactions),
        plan.tally if replay else tally,
        plan.visible_rows if replay else 0,
        (*plan.former, *displaced)[-_MOST_FORMER:],
    )
    if not (yield Decide(decision)):
        raise _replaced(plan, origin)
    outcome = yield from _finish(plan.names, plan.lease, decision)
    if outcome.lost:
        raise ClusterError(
            f"Kafka aborted the transactions of the tasks {listing(outcome.lost)} before {named(origin)} was "
            "committed, as it does after kafka.transaction.timeout.ms. A query writes them again at its next start."
        )


def abandon(plan: Plan) -> Steps[None]:
    """After a failure, so that readers need not wait for the next start."""
    if (yield from _holds(plan.names, plan.lease)):
        yield from recover(plan.names)


def _finish(names: Names, lease: Lease, decision: Decision) -> Steps[Outcome]:
    refused = yield Commit(decision.transactions)
    yield from _abort_the_rest(names, lease)  # First, since an open transaction hides what follows it in a log.
    statuses = yield Describe([each.id for each in refused])
    fates = {}
    for each in refused:
        status = statuses.get(each.id)
        timed_out = status and (status.stage, status.started) == (Stage.ABORTED, each.started)
        fates[each] = Fate.ABORTED if timed_out else (yield Inspect(each))
    if unknown := [each for each, fate in fates.items() if fate is Fate.UNKNOWN]:
        places = (
            f"task {t.task}, {t.tally.rows} rows, from {t.first.topic}-{t.first.partition} offset {t.first.offset}"
            for t in unknown
        )
        raise DataLossError(
            f"Kafka no longer shows whether these rows of {named(decision.origin)} were committed: "
            f"{listing(places, '; ')}. To write the whole batch again, and accept that readers may see rows of it "
            f"twice, {_NEW_ID}."
        )
    outcome = Outcome(decision.lease, tuple(each.task for each, fate in fates.items() if fate is Fate.ABORTED))
    yield Record(outcome)
    return outcome


def _abort_the_rest(names: Names, lease: Lease) -> Steps[None]:
    """Those of losing attempts and of dead runs."""
    if (ids := (yield ListOpen())) and (yield from _holds(names, lease)):
        yield TakeOver(ids)


def _holds(names: Names, lease: Lease) -> Steps[bool]:
    status = (yield Describe([names.driver])).get(names.driver)
    return bool(status and status.lease == lease)


def _is_replay(plan: Plan, origin: Origin) -> bool:
    """Whether some of this batch is visible already."""
    last, sink = plan.last, f"kafka.transactional.id '{plan.names.sink}'"
    if last is None:
        return False
    if origin.query in plan.former or (last.query and not origin.query):
        raise OptionError(
            f"The {sink} belongs to the query {last.query}, and two writers cannot share one. For this one, {_NEW_ID}."
        )
    if origin.query == last.query and origin.batch is not None and last.batch is not None:
        if origin.batch < last.batch:
            raise CheckpointError(
                f"This query is at batch {origin.batch}, but its sink with {sink} has written batch {last.batch}. The "
                f"checkpoint was moved back, or another run is ahead. To write those batches a second time, {_NEW_ID}."
            )
        if origin.batch == last.batch and origin.run == last.run:
            raise OptionError(
                f"This is a second write with {sink} in batch {origin.batch}, and would be taken for a replay of the "
                "first. Give each write an id of its own. To try a failed write again, restart the query."
            )
        if origin.batch == last.batch:
            return plan.visible_rows > 0
    if plan.missing:
        raise _incomplete(plan, "Only a replay of that batch by the same query could write them")
    return False


def _check_same_batch(plan: Plan, origin: Origin, tally: Tally) -> None:
    """Spark plans a batch anew, under the same number, if its checkpoint was restored from just before it.

    Other values alone prove nothing, since a query may hold a random one. But an unnamed query may be another.
    """
    if tally.rows != plan.tally.rows or (tally != plan.tally and origin.query == UNNAMED):
        raise CheckpointError(
            f"The sink has written {named(origin)} with {plan.tally.rows} rows, and is now given {tally.rows} that are "
            "not the same. The checkpoint was moved back, two queries share kafka.transactional.id "
            f"'{plan.names.sink}', or the query is not deterministic. To write these rows too, {_NEW_ID}."
        )
    if tally != plan.tally:
        log.warning("The replay of %s has other values than were written. It is not written again.", named(origin))


def _replaced(plan: Plan, origin: Origin) -> CheckpointError:
    return CheckpointError(
        f"Another writer has taken over kafka.transactional.id '{plan.names.sink}' during {named(origin)}. "
        "If that is this query's successor, it finishes the batch. Otherwise give each writer an id of its own."
    )


def _incomplete(plan: Plan, reason: str) -> DataLossError:
    assert plan.last
    rows = sum(tally.rows for tally in plan.missing.values())
    return DataLossError(
        f"Readers see {plan.visible_rows} rows of {named(plan.last)}, and lack the {rows} of the tasks "
        f"{listing(plan.missing)}, whose transactions Kafka aborted. {reason}. To go on, {_NEW_ID}. Writing that batch "
        f"again then doubles the {plan.visible_rows} rows."
    )


def named(origin: Origin) -> str:
    return f"batch {origin.batch} of query {origin.query}" if origin.query else "a batch write"
