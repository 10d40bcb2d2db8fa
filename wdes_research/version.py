"""The version, kept where every layer can import it."""

__version__ = "0.4.0"
