"""Compiles the record kernel. The rest of the build is in pyproject.toml."""

from Cython.Build import cythonize
from setuptools import Extension, setup

kernel = Extension(
    "spark_kafka_source.records.kernel",
    ["spark_kafka_source/records/kernel.py"],
    define_macros=[("Py_LIMITED_API", "0x030B0000")],
    py_limited_api=True,
)
extensions = cythonize([kernel], build_dir="build/cython")
for extension in extensions:
    # Without a compiler the kernel runs as plain Python. cythonize() drops this flag if it is set earlier.
    extension.optional = True

setup(ext_modules=extensions, options={"bdist_wheel": {"py_limited_api": "cp311"}})
