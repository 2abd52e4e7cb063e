"""Users' own code, named as `module:factory` or `path/to/file.py:factory`."""

import pkgutil
import re
import sys
from collections.abc import Callable
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.runtime.loaded_model import refusing


def names_a_factory(text: str) -> bool:
    return re.fullmatch(r"([\w.]+|.+\.py):[\w.]+", text) is not None and not Path(text).exists()


def import_factory(name: str) -> Callable[..., Any]:
    """This runs the module, so `name` must come from the user's own configuration."""
    module, _, attribute = name.rpartition(":")
    with refusing(name, "cannot be imported"):
        file = Path(module).expanduser() if module.endswith(".py") else None
        # A model's code often spans several files. Coming last, they hide no installed module.
        if (folder := str((file.parent if file else Path()).resolve())) not in sys.path:
            sys.path.append(folder)
        module = _import_file(file) if file else module
        factory = pkgutil.resolve_name(f"{module}:{attribute}")
    if not callable(factory):
        raise InputError(f"{name}: must be a function or a class, not {type(factory).__name__}")
    return factory


def _import_file(path: Path) -> str:
    """Returns the module's name, which is made so that it hides no installed module."""
    name = "_user_" + re.sub(r"\W", "_", path.stem)
    spec = spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError("not a Python file")
    sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    return name
