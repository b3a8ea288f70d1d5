"""A PySpark job with a slow UDF. Prints `ready` once it has run, and then runs it without end."""

from pyspark.sql import SparkSession
from pyspark.sql.functions import udf
from pyspark.sql.types import LongType


@udf(LongType())
def slow_udf(number):
    total = 0
    for i in range(20_000):
        total += i * number
    return total


spark = (
    SparkSession.builder.master("local[1]")
    .config("spark.ui.enabled", "false")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.driver.bindAddress", "127.0.0.1")
    .getOrCreate()
)


def run():
    spark.range(3000).select(slow_udf("id").alias("total")).groupBy().sum().collect()


run()
print("ready", flush=True)
while True:
    run()
