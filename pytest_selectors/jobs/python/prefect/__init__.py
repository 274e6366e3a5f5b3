"""Prefect: its flows and tasks, their deployments, and the commands of prefect-dbt."""
