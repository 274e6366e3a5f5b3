"""GNU make, followed once for each way in which its conditionals can go."""
