"""Reading and writing videos, images, bags, messages and the run folder."""
