"""Steps 3 and 4: the memory of the tissue, and the part of it that a model gets to see."""
