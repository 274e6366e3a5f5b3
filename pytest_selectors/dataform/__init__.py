"""Dataform projects: their compiled graph, and selecting as the CLI does."""
