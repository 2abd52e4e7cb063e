"""Frames that hang from one another, as in tf2."""

from typing import NamedTuple

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.poses.link import Link
from stitch_inferencer_ros.poses.transforms import Transform

_MAX_LINKS = 512
_NAMES_SHOWN = 12


class Chain(NamedTuple):
    """The links from a frame up to the ancestor that it shares with `base`, and from `base` up to there, by child."""

    base: str
    from_frame: dict[str, Link]
    from_base: dict[str, Link]

    @property
    def moving(self) -> dict[str, Link]:
        return {child: link for child, link in (self.from_frame | self.from_base).items() if not link.static}


class Tree:
    def __init__(self) -> None:
        self._links: dict[str, Link] = {}  # by child, from the one that was heard of longest ago

    def add(self, transform: Transform) -> None:
        link = self._links.pop(transform.child, None)
        if link is None or (link.parent, link.static) != (transform.parent, transform.static):
            link = Link(transform.parent, transform.static)
        link.add(transform)
        self._links[transform.child] = link
        if len(self._links) > _MAX_LINKS:  # static links go last, since nobody sends them again
            del self._links[min(self._links, key=lambda child: self._links[child].static)]

    def chain(self, frame: str, base: str) -> Chain:
        """An empty `base` is the root above `frame`."""
        from_frame, root = self._upwards(frame)
        from_base, other_root = self._upwards(base or root)
        shared = from_frame.keys() & from_base.keys()
        chain = Chain(base or root, _without(from_frame, shared), _without(from_base, shared))
        if root != other_root:
            raise InputError(f"nothing connects the frames {frame!r} and {base!r}; {self._frames()}")
        if not base and not chain.moving:  # then the root is only a part of the scope
            raise InputError(f"nothing that moves carries the frame {frame!r}; {self._frames()}")
        return chain

    def _upwards(self, frame: str) -> tuple[dict[str, Link], str]:
        links: dict[str, Link] = {}
        while frame in self._links:
            if frame in links:
                raise InputError(f"the frame {frame!r} hangs from itself")
            links[frame] = self._links[frame]
            frame = links[frame].parent
        return links, frame

    def _frames(self) -> str:
        names = sorted({*self._links, *(link.parent for link in self._links.values())})
        listed = ", ".join(name[:60] for name in names[:_NAMES_SHOWN])
        return f"there are {listed}{' and others' if len(names) > _NAMES_SHOWN else ''}"


def _without(links: dict[str, Link], children: set[str]) -> dict[str, Link]:
    return {child: link for child, link in links.items() if child not in children}
