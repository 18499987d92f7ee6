"""The `sparksplit` command and the spark-submit jobs: parse, call the library, print."""
