"""The version, kept where every layer can import it."""

__version__ = "0.2.0"
