"""Drivers, tasks and a model of Kafka, interleaved one request at a time, around the real protocol.

A query has a few batches, in which each task writes two rows. Any process may die or freeze at any step, and any
transaction may time out. A new driver starts whenever the newest has died, failed or frozen.
"""

import random
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

from spark_kafka_source import DataLossError, ZKafkaError
from spark_kafka_source.transactions import requests as r
from spark_kafka_source.transactions.names import Names
from spark_kafka_source.transactions.state import Decision, Lease, Origin, Place, Tally, Transaction

NAMES = Names("sink")
BATCHES, TASKS, ROWS = 3, 3, 2


@dataclass
class Held:
    """A transactional id."""

    epoch: int = 0
    stage: r.Stage = r.Stage.OTHER
    started: int = -1
    committed: bool = False
    entries: list = field(default_factory=list)


@dataclass
class Entry:
    value: object
    fate: r.Fate | None = None  # None while its transaction is open.


class Fenced(ZKafkaError):
    pass


class Kafka:
    def __init__(self, forgetful):
        self.ids, self.log, self.state, self.clock = {}, [], [], count()
        self._forgetful = forgetful  # Whether retention removes records before anyone looks.

    def visible(self):
        return Counter(entry.value for entry in self.log if entry.fate is r.Fate.COMMITTED)

    def time_out(self, name):
        held = self.ids[name]
        if held.stage is r.Stage.OPEN:
            self._end(held, r.Fate.ABORTED)
            held.epoch, held.stage = held.epoch + 1, r.Stage.ABORTED

    def take_over(self, name):
        self.ids.setdefault(name, Held())
        self.time_out(name)
        self.ids[name] = Held(self.ids[name].epoch + 1)
        return Lease(0, self.ids[name].epoch)

    def write(self, name, lease, log, value):
        held = self.ids[name]
        if held.epoch != lease.epoch:
            raise Fenced
        if held.stage is not r.Stage.OPEN:
            held.stage, held.started, held.committed = r.Stage.OPEN, next(self.clock), False
        held.entries.append(entry := Entry(value))
        log.append(entry)
        return len(log) - 1

    def commit(self, name, lease):
        held = self.ids[name]
        if held.epoch == lease.epoch and held.stage is r.Stage.OPEN:
            self._end(held, r.Fate.COMMITTED)
            held.stage, held.committed = r.Stage.OTHER, True
        return held.epoch == lease.epoch and held.committed

    def _end(self, held, fate):
        for entry in held.entries:
            entry.fate = fate
        held.entries = []

    def answer(self, request, rng):
        """It yields between the parts of a request that are not one step."""
        match request:
            case r.TakeOver(ids):
                leases = {}
                for name in ids:
                    leases[name] = self.take_over(name)
                    yield
                return leases
            case r.ReadState():
                stored = [entry.value for entry in self.state if entry.fate is r.Fate.COMMITTED]
                decisions = [each for each in stored if isinstance(each, Decision)]
                outcomes = [each for each in stored if not isinstance(each, Decision)]
                outcomes = outcomes[-1:] if rng.random() < 0.5 else outcomes  # As compaction leaves them.
                last = decisions[-1] if decisions else None
                return last, next((each for each in outcomes if last and each.lease == last.lease), None)
            case r.Decide(decision):
                try:
                    self.write(NAMES.driver, decision.lease, self.state, decision)
                except Fenced:
                    return False
                for _ in range(2):  # The first reply may be lost.
                    yield
                    stored = self.commit(NAMES.driver, decision.lease)
                return stored
            case r.Record(outcome):
                self.state.append(Entry(outcome, r.Fate.COMMITTED))
            case r.ListOpen():
                return [name for name, held in self.ids.items() if held.stage is r.Stage.OPEN and NAMES.is_task(name)]
            case r.Describe(ids):
                return {n: r.Status(Lease(0, (h := self.ids[n]).epoch), h.stage, h.started, 0) for n in ids}
            case r.Commit(transactions):
                refused = []
                for each in transactions:
                    refused += [] if self.commit(each.id, each.lease) else [each]
                    yield
                return refused
            case r.Inspect(transaction):
                return r.Fate.UNKNOWN if self._forgetful else self.log[transaction.first.offset].fate


class World:
    """With `steady` off, a replayed task may get other rows, as in a query that is not deterministic."""

    def __init__(self, protocol, seed, *, steady=True, forgetful=False):
        self.protocol, self.rng, self.steady = protocol, random.Random(seed), steady
        self.kafka = Kafka(forgetful)
        self.finished = 0  # Spark's commit log.
        self.stopped = False  # For an operator.
        self.seen = Counter()
        self._clashing = True
        self._processes, self._frozen, self._runs, self._newest = [], [], count(), None

    def run(self, script=None):
        """`script` maps a step to its fault. Without one they are random, and end after a while."""
        for step in range(20_000):
            if self._newest not in self._processes and self.finished < BATCHES and not self.stopped:
                self._processes.append(driver := self._driver(str(next(self._runs))))
                self._newest = driver
            if not self._processes:
                if not self._frozen:
                    return step
                self._processes.append(self._frozen.pop())
            process = self.rng.choice(self._processes)
            random_fault = step < 600 and self.rng.random() < 0.06 and self.rng.choice(FAULTS)
            fault = random_fault if script is None else script.get(step)
            if fault:
                fault(self, process)
            elif next(process, "ended") == "ended":
                self._processes.remove(process)
            assert max(self.kafka.visible().values(), default=1) == 1, "doubled"
            assert self.kafka.visible().keys() >= rows_before(self.finished), "lost"
        raise AssertionError("It never ends.")

    def run_unchecked(self):
        """Without faults, and without counting the rows at every step."""
        self._clashing = False
        self._processes.append(self._driver("only"))
        while self._processes:
            self._processes[:] = [each for each in self._processes if next(each, "ended") != "ended"]
            del self.kafka.state[:-2]

    def kill(self, process):
        self._processes.remove(process)

    def freeze(self, process):
        self._processes.remove(process)
        self._frozen.append(process)

    def wake(self, _):
        self._processes += [self._frozen.pop()] if self._frozen else []

    def time_out_one(self, _):
        if self.kafka.ids:
            self.kafka.time_out(self.rng.choice(sorted(self.kafka.ids)))

    def outage(self, process):
        """Longer than the transactions' timeout."""
        self.kill(process)
        for name in self.kafka.ids:
            self.kafka.time_out(name)

    def _carry_out(self, steps):
        answer = None
        while True:
            try:
                request = steps.send(answer)
            except StopIteration as end:
                return end.value
            yield
            self.seen[type(request).__name__] += 1
            answer = yield from self.kafka.answer(request, self.rng)

    def _driver(self, run):
        plan = None
        try:
            for batch in range(self.finished, BATCHES):
                plan = yield from self._carry_out(self.protocol.recover(NAMES))
                self.seen["partial"] += bool(plan.missing)
                reports = yield from self._job(plan, Origin("query", run, batch))
                yield from self._carry_out(self.protocol.commit(reports))
                yield
                self.finished = max(self.finished, batch + 1)
        except DataLossError:
            self.stopped = True
        except ZKafkaError:
            if plan and self.rng.random() < 0.7:
                with suppress(DataLossError):
                    yield from self._carry_out(self.protocol.abandon(plan))

    def _job(self, plan, origin):
        reports, shift = {}, 0 if self.steady else self.rng.randrange(TASKS)
        for task in range(TASKS):
            self.protocol.must_write(plan, origin, task)  # A refusal fails every attempt, and so the job.
        attempts = {task: [] for task in range(TASKS)}
        while len(reports) < TASKS:
            for task, own in attempts.items():
                idle = not any(each in self._processes for each in own)
                if task not in reports and (idle or (len(own) == 1 and self.rng.random() < 0.02)):
                    if len(own) == 6:
                        raise Fenced
                    # As in a retried stage, two attempts may pick one slot.
                    slot = self.rng.choice([len(own), len(own), 0]) if self._clashing else len(own)
                    own.append(self._task(plan, origin, task, slot, (task + shift) % TASKS, reports))
                    self._processes.append(own[-1])
            yield
        return [reports[task] for task in range(TASKS)]

    def _task(self, plan, origin, task, slot, share, reports):
        name, transaction = NAMES.task(task, slot), None
        if self.protocol.must_write(plan, origin, task):
            lease, offsets = self.kafka.take_over(name), []
            for row in range(ROWS):
                yield
                try:
                    offsets.append(self.kafka.write(name, lease, self.kafka.log, (origin.batch, share, row)))
                except Fenced:
                    return
            transaction = Transaction(task, name, lease, Tally(ROWS, share), Place("t", None, 0, offsets[0]))
        yield
        reports.setdefault(task, self.protocol.Report(plan, origin, Tally(ROWS, share), transaction))


FAULTS = [World.kill, World.freeze, World.wake, World.time_out_one, World.outage]


def rows_before(batch):
    return {(number, task, row) for number in range(batch) for task in range(TASKS) for row in range(ROWS)}
