"""Compiles the kernels. The rest of the build is in pyproject.toml."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

kernels = [
    Extension(
        ".".join(source.with_suffix("").parts),
        [str(source)],
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        extra_compile_args=["-O2", "-g0"] if os.name == "posix" else [],
        py_limited_api=True,
    )
    for source in sorted(Path("spark_kafka_source").rglob("*kernel.py"))
]
extensions = cythonize(kernels, build_dir="build/cython")
for extension in extensions:
    # Without a compiler the kernels run as plain Python. cythonize() drops this flag if it is set earlier.
    extension.optional = True

setup(ext_modules=extensions, options={"bdist_wheel": {"py_limited_api": "cp311"}, "build_ext": {"parallel": 4}})
