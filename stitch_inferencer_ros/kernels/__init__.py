"""Loops that would otherwise spend their time on temporaries, in C. They are built on install, and release the GIL."""
