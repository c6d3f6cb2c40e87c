"""Spark's data source interfaces, and the place where the other packages are put together.

Every worker that looks up data sources imports this, so kafka-python and pyarrow are imported where used.
"""
