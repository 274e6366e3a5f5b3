"""Times whole processes. See docs/performance.md."""
