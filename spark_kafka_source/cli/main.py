"""The command line, and what becomes of errors."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from ..errors import OptionError, ZKafkaError
from ..options import values
from ..version import VERSION

_EXIT_CODES = "exit codes: 0 success, 1 a failed request or check, 2 a wrong argument or option, 130 interrupted"


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        succeeded = import_module(f".{arguments.command}", __package__).run(arguments)
        sys.stdout.flush()
    except ZKafkaError as error:
        print(f"zkafka: {error}", file=sys.stderr)
        return 2 if isinstance(error, OptionError) else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # As under `| head`. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return 0 if succeeded else 1


def _parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("-b", "--bootstrap-servers", metavar="HOST:PORT", help="brokers, separated by commas")
    shared.add_argument("-c", "--config-file", metavar="FILE", help="a Java client.properties")
    shared.add_argument(
        "-o", "--option", action="append", default=[], type=_pair, metavar="NAME=VALUE", help="an option of the source"
    )
    shared.add_argument("--json", action="store_true", help="print JSON instead of a table")

    parser = argparse.ArgumentParser("zkafka", description="Tools for the zkafka Spark source.", epilog=_EXIT_CODES)
    parser.add_argument("--version", action="version", version=f"zkafka {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *parents: argparse.ArgumentParser) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, epilog=_EXIT_CODES, parents=parents)

    command("demo", "start a local Kafka, run a query on it, and clean up")
    doctor = command("doctor", "check this installation and, given an address, each broker", shared)
    doctor.add_argument("topics", nargs="*", metavar="TOPIC", help="topics to check the permissions of")
    doctor.add_argument("--sink", action="store_true", help="take the options for a sink's, and list its transactions")
    topics = command("topics", "list topics with their partitions, offsets and sizes", shared)
    topics.add_argument("topics", nargs="*", metavar="TOPIC", help="show these, a line for each partition")
    lag = command("lag", "show how far a group or a checkpoint is behind", shared)
    lag.set_defaults(topics=[])
    whose = lag.add_mutually_exclusive_group(required=True)
    whose.add_argument("-g", "--group", help="a consumer group")
    whose.add_argument("--checkpoint", type=_directory, metavar="DIRECTORY", help="a query's local checkpoint")
    lag.add_argument(
        "--watch", nargs="?", const=2.0, type=_interval, metavar="INTERVAL", help="repeat, by default every 2s"
    )
    return parser


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("expected NAME=VALUE")
    return name, value


def _directory(text: str) -> Path:
    try:
        return values.path(text.strip()) or Path()
    except ValueError:
        raise argparse.ArgumentTypeError("expected a directory of this host") from None


def _interval(text: str) -> float:
    try:
        return values.timeout(text.strip() + "s" * text.strip()[-1:].isdigit())
    except ValueError:
        raise argparse.ArgumentTypeError("expected seconds, or a duration such as 500ms or 1m") from None
