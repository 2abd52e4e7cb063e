"""How a node's process ends, and what its launcher makes of that."""

from typing import Final

DONE: Final = 0
FAULT: Final = 1  # a fresh process may do better
BAD_INPUT: Final = 2  # a setting, a file or the installation is unusable, so a respawn would fail too

RESPAWN_DELAY_S: Final = 0.5
