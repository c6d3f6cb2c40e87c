"""Compiles the kernels. The rest of the build is in pyproject.toml."""

import os
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class BuildKernels(build_ext):
    """Runs Cython only when there is something to build, and not each time that pip asks about the package."""

    def build_extensions(self):
        from Cython.Build import cythonize

        for kernel, translated in zip(
            self.extensions, cythonize(self.extensions, build_dir="build/cython"), strict=True
        ):
            kernel.sources, kernel.depends = translated.sources, translated.depends
        super().build_extensions()


kernels = [
    Extension(
        ".".join(source.with_suffix("").parts),
        [str(source)],
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        extra_compile_args=["-O2", "-g0"] if os.name == "posix" else [],
        py_limited_api=True,
        optional=True,  # Without a compiler the kernels run as plain Python.
    )
    for source in sorted(Path("spark_kafka_source").rglob("*kernel.py"))
]

setup(
    ext_modules=kernels,
    cmdclass={"build_ext": BuildKernels},
    options={"bdist_wheel": {"py_limited_api": "cp311"}, "build_ext": {"parallel": 4}},
)
