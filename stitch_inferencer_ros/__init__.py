"""A live, tool-free panorama for endoscopes, and any segmenter or tracker run on it."""

from pkgutil import extend_path

# A checkout has no generated msg/ and srv/; this finds them in the installed copy.
__path__ = extend_path(__path__, __name__)
__version__ = "0.1.0"
