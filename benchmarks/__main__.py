"""python -m benchmarks [SUITE ...] [--scale 0.1] [--seed N]"""

from __future__ import annotations

import argparse
import os
import platform
import random
import subprocess
import sys
import tempfile
import warnings
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from benchmarks.harness import Run

SUITES = {
    "mllib": "speed.against_mllib",
    "numbers": "speed.numeric_label",
    "options": "speed.options",
    "in-process": "speed.in_process",
    "beyond": "beyond.trees_selection_and_windows",
    "staging": "beyond.in_rankings",
    "pairs": "pairs.pairs_and_entities",
    "selection": "selection_quality.held_out",
    "scorecards": "scorecards.against_optbinning",
    "nights": "nights.beside_evidently",
    "interfaces": "interfaces.every_feature",
    "scaling": "scaling.shapes",
    "calibration": "calibration.shuffled_labels",
    "calibration-numbers": "calibration.shuffled_numbers",
}

parser = argparse.ArgumentParser("python -m benchmarks", description="Prints Markdown tables of measurements.")
parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)} (default: all)")
parser.add_argument("--scale", type=float, default=1.0, help="multiplies every table's rows")
parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: a new one")
parser.add_argument("--seeds", type=int, default=3, help="how many the suite mllib takes, from --seed on")
parser.add_argument("--folder", type=Path, help="keep the generated tables here")
arguments = parser.parse_args()
if unknown := set(arguments.suites) - set(SUITES):
    parser.error(f"there is no suite {unknown.pop()}")
warnings.filterwarnings("ignore", category=FutureWarning)

with tempfile.TemporaryDirectory() as scratch:
    run = Run(arguments.folder or Path(scratch), arguments.seed, arguments.scale, arguments.seeds)
    if len(arguments.suites) == 1:
        versions = ", ".join(f"{name} {version(name)}" for name in ("pyspark", "pandas", "pyarrow", "numpy"))
        print(
            f"\nSeed {run.seed}, scale {run.scale}, {os.cpu_count()} cores, "
            f"Python {platform.python_version()}, {versions}"
        )
        module, function = SUITES[arguments.suites[0]].split(".")
        getattr(import_module(f"benchmarks.{module}"), function)(run)
    else:
        for suite in arguments.suites or SUITES:  # each in a process of its own, since a JVM's memory is set once
            settings = ["--seed", str(run.seed), "--scale", str(run.scale), "--folder", str(run.folder)]
            settings += ["--seeds", str(run.seeds)]
            subprocess.run([sys.executable, "-m", "benchmarks", suite, *settings], check=True)
