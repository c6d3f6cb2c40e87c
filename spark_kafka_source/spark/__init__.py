"""Spark's side of the source, and the only importer of pyspark.

Every worker that looks up data sources imports this, so kafka-python and pyarrow are imported where used.
"""
