"""The machine that a figure was measured on."""

import platform
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import cv2


@dataclass(frozen=True)
class Hardware:
    processor: str
    cores: int  # that this process may use
    gpus: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.processor}, {self.cores} cores, {', '.join(self.gpus) or 'no GPU'}"


def find_hardware() -> Hardware:
    return Hardware(_processor(), cv2.getNumberOfCPUs(), _gpus())


def _processor() -> str:
    table = Path("/proc/cpuinfo")
    model = re.search(r"^model name\s*: (.+)", table.read_text(), re.MULTILINE) if table.exists() else None
    return model[1] if model else platform.machine()


def _gpus() -> tuple[str, ...]:
    if not shutil.which("nvidia-smi"):
        return ()
    query = subprocess.run(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"], capture_output=True, text=True)
    return tuple(query.stdout.splitlines()) if query.returncode == 0 else ()
