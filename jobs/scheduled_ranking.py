"""spark-submit jobs/scheduled_ranking.py --config FILE --run-date DATE: `sparksplit scheduled`, on Spark."""

import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent

if __name__ == "__main__":
    sys.path.insert(0, str(PROJECT))  # so that a checkout runs without being installed
    from sparksplit.cli.main import main

    main(["scheduled", *sys.argv[1:]], spark_defaults=PROJECT / "conf" / "spark-defaults.conf")
