"""Renderings of the same findings: terminal, JSON, Markdown and HTML."""
