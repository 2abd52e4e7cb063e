"""Reads what `cv::FileStorage` writes, as XML, YAML or JSON, into plain dicts, lists, numbers and texts."""

import re
from typing import Any

import cv2

from stitch_inferencer_ros.core.yaml_file import MAX_DEPTH, MAX_VALUES

_YAML_HEADER = "%YAML:1.0"
_OPENS_A_LEVEL = re.compile(r"[\[{<:]|-(?![\d.])")


def is_opencv_file(text: str) -> bool:
    return text.lstrip().startswith("<") or _YAML_HEADER in text or "opencv-matrix" in text


def parse_opencv_file(text: str) -> dict[str, Any]:
    """A matrix comes as a dict of `rows`, `cols` and `data`. Raises `ValueError`."""
    if len(_OPENS_A_LEVEL.findall(text)) > MAX_VALUES:  # OpenCV's parser recurses without a limit
        raise ValueError(f"it is over the limit of {MAX_VALUES} entries")
    text = "\n".join(text.splitlines()) + "\n"
    # OpenCV tells the format by the first characters, where an editor may have put a comment or a blank line.
    is_yaml = not text.lstrip().startswith(("<", "{"))
    text = f"{_YAML_HEADER}\n{text.replace(_YAML_HEADER, '')}" if is_yaml else text.lstrip()
    storage = cv2.FileStorage()
    try:
        storage.open(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        return _plain(storage.root()) if storage.root().isMap() else {}
    except cv2.error as error:
        # A parser's error has its line and its cause in place of the function's name.
        place = re.fullmatch(r"(?s).*\((\d+)\): (.*)", error.func)
        cause = f"line {int(place[1]) - is_yaml}: {place[2]}" if place else error.err
        raise ValueError(f"OpenCV cannot read it: {cause}") from None


def _plain(node: cv2.FileNode, depth: int = 0) -> Any:
    if depth > MAX_DEPTH:
        raise ValueError(f"it is nested deeper than the limit of {MAX_DEPTH} levels")
    if node.isMap():
        keys = list(node.keys())
        if repeated := [key for key in dict.fromkeys(keys) if keys.count(key) > 1]:
            raise ValueError(f"{repeated[0]} is given twice")
        return {key: _plain(node.getNode(key), depth + 1) for key in keys}
    if node.isSeq():
        if node.size() > MAX_VALUES:
            raise ValueError(f"a list is over the limit of {MAX_VALUES} entries")
        return [_plain(node.at(index), depth + 1) for index in range(node.size())]
    return node.real() if node.isInt() or node.isReal() else node.string()
