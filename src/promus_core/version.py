"""The version of the core. A test keeps it equal to that of every distribution."""

__version__ = "0.1.0"
