"""Checks of the installation, the machine and a camera. Each finding says what to do."""
