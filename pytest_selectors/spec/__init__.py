"""Spec files: their shape, reading and rewriting."""
