"""A real standalone master and two workers, whose Python has the oldest stack while the driver's has the newest."""

import os
import socket
import subprocess
import time
from pathlib import Path

import pyarrow as pa
import pytest

from tests.support import PROJECT, mixed_table, write_parquet

OLDEST, DRIVER = PROJECT / ".venv-oldest", PROJECT / ".venv-driver"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def cluster(tmp_path):
    """The master's URL, and the environment of its Spark: 3.5, since Spark 4 refuses the oldest pandas."""
    if not (OLDEST.exists() and DRIVER.exists()) or int(pa.__version__.split(".")[0]) < 15:
        pytest.skip("this runs under `make test`, which sets up its driver and workers")
    home = next(OLDEST.glob("lib/python*/site-packages/pyspark"))
    environment = os.environ | {
        "SPARK_HOME": str(home),
        "PYSPARK_PYTHON": str(OLDEST / "bin" / "python"),
        "PYSPARK_DRIVER_PYTHON": str(DRIVER / "bin" / "python"),
    }
    port = free_port()
    master, address = f"spark://127.0.0.1:{port}", ["--host", "127.0.0.1", "--webui-port", "0"]
    roles = [["master.Master", *address, "--port", str(port)]]
    roles += [["worker.Worker", *address, "-c", "1", "-m", "1g", "-d", str(tmp_path / name), master] for name in "ab"]
    daemons = []
    try:
        for role, *arguments in roles:
            command = [home / "bin" / "spark-class", f"org.apache.spark.deploy.{role}", *arguments]
            with open(log := tmp_path / f"{len(daemons)}.log", "w") as file:
                daemons.append(subprocess.Popen(command, env=environment, stdout=file, stderr=subprocess.STDOUT))
            while not any(sign in log.read_text() for sign in ("New state: ALIVE", "Successfully registered")):
                assert daemons[-1].poll() is None, log.read_text()
                time.sleep(0.2)
        yield master, environment
    finally:
        for daemon in daemons:
            daemon.terminate()
            daemon.wait()


def test_old_workers_and_a_new_driver(cluster, tmp_path):
    master, environment = cluster
    path = write_parquet(mixed_table(30_000), tmp_path, 3)
    submit = [f"{environment['SPARK_HOME']}/bin/spark-submit", "--master", master]
    program = [Path(__file__).with_name("on_standalone.py"), path]
    done = subprocess.run(
        [*submit, *program], env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=500
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
