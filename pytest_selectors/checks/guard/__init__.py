"""`guard: true`: every selector and job, held to the lock."""
