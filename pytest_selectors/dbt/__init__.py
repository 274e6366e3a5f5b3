"""dbt projects: parsing them into a graph, and selecting as dbt does."""
