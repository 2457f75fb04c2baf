"""Atomic writes, checksums, protection against overwriting, and CSV tables."""
