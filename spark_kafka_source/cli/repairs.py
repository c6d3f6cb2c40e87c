"""`zkafka checkpoint --replan` and `--to-sink`: the ways on from an exactly-once sink's stops. Any source will do."""

from argparse import Namespace
from dataclasses import replace
from typing import NamedTuple

from ..checkpoint import spark_log
from ..checkpoint.directory import CheckpointFiles
from ..checkpoint.offsets import Checkpoint, new_plan
from ..errors import CheckpointError, OptionError
from ..model import listing
from . import moving
from .output import print_json
from .sinks import Sink, sinks_of


class Repair(NamedTuple):
    lines: list[str] | None  # For the batch's file in `offsets`. None drops it.
    effect: str


def run(arguments: Namespace, files: CheckpointFiles) -> bool:
    logs = files.last("offsets"), files.last("commits")
    planned, finished = logs
    if planned is None:
        raise moving.no_batch(files)
    batch = 0 if finished is None else finished + 1
    moving.refuse_several_unfinished(planned + 1 - batch)
    lines = files.offsets(planned)
    sources = moving.sources_in(files, planned)
    for source in sources:
        moving.refuse_a_groups(source)
    if not arguments.stopped:
        moving.refuse_if_running(files, sources)
    if arguments.replan and planned != batch:
        raise CheckpointError(f"Batch {planned} has finished, so there is none to drop.")
    sinks = sinks_of(arguments, files)
    repair = _replan(arguments, sinks, batch, lines) if arguments.replan else _to_sink(files, sinks, batch, lines)
    backup = None
    if arguments.yes:
        if (files.last("offsets"), files.last("commits")) != logs:
            raise CheckpointError("The checkpoint has just changed, so its query is running. Stop it first.")
        backup = files.replace_offsets(batch, repair.lines)
    if arguments.json:
        print_json({"batch": batch, "effect": repair.effect, "changed": arguments.yes, "backup": backup})
    else:
        kept = f" The old offsets/{batch} is kept as {backup}" if backup else ""
        print(repair.effect, f"Done.{kept}" if arguments.yes else "Nothing was changed. To do it, add --yes.", sep="\n")
    return True


def _replan(arguments: Namespace, sinks: list[Sink], batch: int, lines: list[str]) -> Repair:
    if not sinks and not arguments.no_sink:
        raise OptionError(
            "Found no exactly-once sink of this query, so it is not known whether the batch has been written. Name the "
            "sink with --sink. With --no-sink the batch is dropped all the same, and a sink that has written it, "
            "such as Spark's for files, then loses or doubles rows."
        )
    moving.refuse_if_decided(sinks, batch)
    sources = [(index, each) for index, each in enumerate(spark_log.in_log(lines)) if each.origins]
    if batch or not sources:
        return Repair(None, f"The unfinished batch {batch} is dropped, and the next start plans it anew.")
    # Only this file says where the query began, which for `latest` could never be found again.
    for index, end in sources:
        start = Checkpoint(end.origins, end.ids, moved=True, plan=new_plan())
        lines = spark_log.with_source(lines, index, start)
    return Repair(lines, "The unfinished batch 0 becomes empty, and the next one is planned anew from its start.")


def _to_sink(files: CheckpointFiles, sinks: list[Sink], batch: int, own: list[str]) -> Repair:
    decided = [(sink, sink.stored.decision) for sink in sinks if sink.stored.decision]
    if not decided:
        raise CheckpointError("Found no exactly-once sink that has written a batch of this query. Name it with --sink.")
    if len({(decision.origin.batch, decision.input.digest) for _, decision in decided}) > 1:
        raise CheckpointError(
            f"The sinks {listing(sink.name for sink, _ in decided)} stand at different batches. Name the one that is "
            "behind with --sink, and run the query until the other stops it. Then do the same for that one."
        )
    sink, decision = decided[0]
    last, given, outcome = decision.origin.batch, decision.input, sink.stored.outcome
    if last is None or not given.offsets:
        raise CheckpointError(f"The sink '{sink.name}' could not read its checkpoint, so it has not kept its offsets.")
    follows = last < batch and files.planned_at(last, given.planned_at) in (None, given.planned_at)
    if follows or (batch in files.batches("offsets") and spark_log.digest(own) == given.digest):
        raise CheckpointError(f"This checkpoint is not behind the sink '{sink.name}'. Start the query as it is.")
    if last != batch and outcome and outcome.lost:
        raise CheckpointError(
            f"The sink '{sink.name}' lacks rows of its batch {last}, which only that batch can write."
        )
    lines = given.offsets.splitlines()
    if len(lines) != len(own):
        raise CheckpointError(f"The sink's batch {last} has another number of sources than this checkpoint.")
    if batch == 0 and last:  # A first batch must say where it begins.
        for index, (first, end) in enumerate(zip(spark_log.in_log(own), spark_log.in_log(lines), strict=True)):
            if first.origins:
                origins = {tp: first.origins.get(tp, end.origins.get(tp, 0)) for tp in end.positions}
                lines = spark_log.with_source(lines, index, replace(end, origins=origins))
    return Repair(
        lines,
        f"Batch {batch} will read up to the end of batch {last} of the sink '{sink.name}'. That brings the query's "
        "state up to date, and writes no row a second time.",
    )
