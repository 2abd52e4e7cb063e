"""Getting pictures in and results out: videos, folders, bags, drawings and the phantom."""
