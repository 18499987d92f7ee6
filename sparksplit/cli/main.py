"""The entry point. It returns on success and raises SystemExit on failure, as a Databricks wheel task needs."""

from __future__ import annotations

import io
import re
import sys
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from sparksplit.cli.parser import build_parser
from sparksplit.errors import RunFailure, SparksplitError, nearest, without_credentials
from sparksplit.options.commands import COMMANDS, library_options, read_value

RUN_FAILED, BAD_INPUT, CHECK_FAILED, INTERRUPTED = 1, 2, 3, 130


def main(arguments: Sequence[str] | None = None, spark_defaults: Path | None = None) -> None:
    """With `spark_defaults`, a properties file, the work runs on Spark with those settings as its defaults."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A scheduler often runs with no locale at all.
        sys.stdout.reconfigure(encoding="utf-8" if sys.stdout.encoding == "ascii" else None, errors="backslashreplace")
    warnings.filterwarnings("ignore", module="pyspark")  # addressed to programmers
    try:
        failures = _run(sys.argv[1:] if arguments is None else arguments, spark_defaults)
    except KeyboardInterrupt:
        _report(["sparksplit: interrupted"])
        raise SystemExit(INTERRUPTED) from None
    except (SparksplitError, OSError) as error:
        _report(without_credentials(f"sparksplit: {error}").split("\n"))
        raise SystemExit(RUN_FAILED if isinstance(error, RunFailure) else BAD_INPUT) from None
    if failures:
        _report(failures)
        raise SystemExit(CHECK_FAILED)


def _run(arguments: Sequence[str], spark_defaults: Path | None) -> list[str]:
    parsed, unknown = build_parser().parse_known_args(_with_negatives_joined(arguments) or ["--help"])
    written = vars(parsed)
    command, paths = written.pop("command"), written.pop("paths", [])
    flags = [f"--{name.replace('_', '-')}" for name in (*library_options(command), *COMMANDS[command].settings)]
    problems = [f"There is no option {word}. {nearest(word, flags)}" for word in unknown if word.startswith("-")]
    if unknown and not problems:
        paths_go = "Give a path with --path" if "--path" in flags else "Put paths first"
        problems = [f"{unknown[0]!r} belongs to no option. {paths_go}, and separate a list's items with commas."]

    from sparksplit.cli import commands
    from sparksplit.cli.invocations import Invocation
    from sparksplit.reports.progress import progress_on_standard_error

    values = {name: read_value(name, value) for name, value in written.items()}
    invocation = Invocation(command, paths, values, problems, spark_defaults)
    with progress_on_standard_error() if invocation.may_chatter else nullcontext():
        failures = getattr(commands, command)(invocation)
    if invocation.output_error and not failures:
        raise RunFailure(f"The results could not be printed: {invocation.output_error.strerror}.")
    return failures


def _with_negatives_joined(arguments: Sequence[str]) -> list[str]:
    """argparse takes a list such as -1,-2 for an option of its own."""
    words: list[str] = []
    for word in arguments:
        if words and re.fullmatch(r"--[\w-]+", words[-1]) and re.match(r"-\.?\d", word):
            words[-1] += f"={word}"
        else:
            words.append(word)
    return words


def _report(lines: Sequence[str]) -> None:
    from sparksplit.cli.invocations import report

    report(lines)
