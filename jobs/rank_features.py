"""spark-submit jobs/rank_features.py PATH --label NAME [options]: `sparksplit rank`, on Spark."""

import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent

if __name__ == "__main__":
    sys.path.insert(0, str(PROJECT))  # so that a checkout runs without being installed
    from sparksplit.cli.main import main

    main(["rank", *sys.argv[1:]], spark_defaults=PROJECT / "conf" / "spark-defaults.conf")
