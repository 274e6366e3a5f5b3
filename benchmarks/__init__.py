"""Times whole processes. See README.md."""
