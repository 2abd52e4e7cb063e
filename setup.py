"""Lets pip build the messages and kernels with the CMakeLists.txt that colcon uses. colcon ignores this file."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

NAME = "stitch_inferencer_ros"
BUNDLE_MODEL = os.environ.get("STITCH_INFERENCER_BUNDLE_MODEL") != "0"
AMENT = find_spec("ament_package")  # a build requirement only where the ROS wheels exist
KERNELS = Extension(
    f"{NAME}._kernels",
    sources=sorted(map(str, Path(NAME, "kernels").glob("*.c"))),
    libraries=["m"],
    extra_compile_args=["-O3", "-fno-trapping-math", "-fno-math-errno"],
)


class BuildMessages(build_ext):
    """Adds the generated modules, their libraries and the ament index entries to the wheel."""

    def run(self) -> None:
        prefix = self.install_with_cmake()
        (packages,) = prefix.glob("lib/python*/site-packages")
        generated = (f"{NAME}/*.so", f"{NAME}/msg/*.py", f"{NAME}/srv/*.py", "tf2_msgs/*.so", "tf2_msgs/**/*.py")
        modules = [module for pattern in generated for module in packages.glob(pattern)]
        files = [*prefix.glob("lib/*.so"), *prefix.glob(f"lib/{NAME}/*"), *prefix.glob("share/**/*")]
        if self.editable_mode:
            # The modules go into this environment, not the checkout; the package's __init__.py finds them there.
            self.ship_as_data(prefix, files + modules)
            self.run_command("install_data")  # which an editable install would skip
            return
        self.ship_as_data(prefix, files)
        for module in modules:
            copy = Path(self.build_lib, module.relative_to(packages))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(module, copy)

    def ship_as_data(self, prefix: Path, paths: list[Path]) -> None:
        self.distribution.data_files[:] = [
            (str(path.parent.relative_to(prefix)), [os.path.relpath(path)]) for path in paths if path.is_file()
        ]

    def install_with_cmake(self) -> Path:
        ros_prefix = str(Path(AMENT.origin).parents[4])  # pip's build environment, not sys.prefix
        environment = os.environ | {"AMENT_PREFIX_PATH": ros_prefix, "CMAKE_PREFIX_PATH": ros_prefix}
        build = Path(self.build_temp, "cmake").resolve()
        prefix = build / "prefix"
        shutil.rmtree(build, ignore_errors=True)  # an earlier build's cache names a deleted environment
        options = [
            f"-DCMAKE_INSTALL_PREFIX={prefix}",
            f"-DPython3_EXECUTABLE={sys.executable}",
            "-DCMAKE_BUILD_TYPE=Release",
            "-DBUILD_TESTING=OFF",
        ]
        jobs = str(os.cpu_count())
        for source, folder in ((".", build / NAME), ("cmake/tf2_msgs", build / "tf2_msgs")):
            subprocess.run(["cmake", "-S", source, "-B", folder, *options], env=environment, check=True)
            subprocess.run(["cmake", "--build", folder, "--target", "install", "-j", jobs], env=environment, check=True)
        return prefix

    def get_output_mapping(self) -> dict[str, str]:
        return {}


def files_without_ros() -> list[tuple[str, list[str]]]:
    """The part of share/ that the core reads. BuildMessages replaces it with the whole."""
    folders = [(f"share/{NAME}/{folder}", sorted(map(str, Path(folder).iterdir()))) for folder in ("config", "msg")]
    return [(f"share/{NAME}", ["package.xml"]), *folders]


setup(
    license_expression="Apache-2.0 AND CC-BY-NC-SA-4.0" if BUNDLE_MODEL else "Apache-2.0",
    exclude_package_data={} if BUNDLE_MODEL else {"": ["*.onnx", "*.safetensors"]},
    data_files=files_without_ros(),
    ext_modules=[KERNELS],
    cmdclass={"build_ext": BuildMessages if AMENT else build_ext},  # without ROS there is no CMake either
)
