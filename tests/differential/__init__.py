"""Compares the engine with the real tools, on random projects and selections."""
