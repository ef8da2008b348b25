"""Ranks the functions of many traces with Spark. The workers run stack-fold.

Usage: spark-submit spark_fleet.py TRACES.txt FOLDER [stack-fold flags]

TRACES.txt has one path a line. Every worker needs stack-fold on its PATH, and must see
the traces and FOLDER at the same paths. FOLDER gets one Parquet file for each trace.
"""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from pyspark.sql import SparkSession

# The trace was damaged, and its intact part was written.
PARTLY_READ = 3
RANKING = """
    SELECT leaf AS name, sum(cpu_ns) AS self_ns, count(DISTINCT trace) AS traces
    FROM samples GROUP BY leaf ORDER BY self_ns DESC, name LIMIT 20
"""


class Mapped(NamedTuple):
    table: Path
    status: int
    messages: str


def to_parquet(trace: Path, table: Path, flags: list[str]) -> Mapped:
    """Runs on a worker. A table gets its name once it is whole, so Spark may retry."""
    command = ["stack-fold", str(trace), *flags, "-o", str(table)]
    run = subprocess.run(command, capture_output=True, errors="replace", check=False)
    return Mapped(table, run.returncode, run.stderr)


def main(listing: Path, folder: Path, flags: list[str]) -> int:
    lines = listing.read_text(encoding="utf-8-sig").splitlines()
    traces = [Path(line).absolute() for line in lines if line.strip()]
    if not traces:
        sys.exit(f"{listing} names no trace")
    folder.mkdir(parents=True, exist_ok=True)
    jobs = [(trace, folder / f"{at}.parquet") for at, trace in enumerate(traces, 1)]

    spark = SparkSession.builder.appName("stackpipe fleet").getOrCreate()
    spark.sparkContext.setLogLevel("WARN")
    tasks = spark.sparkContext.parallelize(jobs, len(jobs))
    results = tasks.map(lambda job: to_parquet(job[0], job[1], flags)).collect()
    failures = [result for result in results if result.status != 0]
    for failure in failures:
        print(failure.messages, end="", file=sys.stderr)
    tables = [f"file://{it.table}" for it in results if it.status in (0, PARTLY_READ)]
    if not tables:
        return 1

    # A label is a column only in the tables of the traces that have it.
    samples = spark.read.option("mergeSchema", "true").parquet(*tables)
    samples = samples.selectExpr("*", "_metadata.file_name AS trace")
    samples.createOrReplaceTempView("samples")
    for row in spark.sql(RANKING).collect():
        print(row["self_ns"], row["traces"], row["name"], sep="\t")
    return PARTLY_READ if failures else 0


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]).absolute(), sys.argv[3:]))
