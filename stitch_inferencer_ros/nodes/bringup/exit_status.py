"""The exit statuses of a node's process, by which a launcher decides whether to respawn it."""

from typing import Final

DONE: Final = 0
FAULT: Final = 1  # a respawn may succeed
BAD_INPUT: Final = 2  # a setting, a file or the installation is unusable, so a respawn would fail too

RESPAWN_DELAY_S: Final = 0.5
