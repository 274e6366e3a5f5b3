"""Airflow 2 and 3. `building` notes DAGs and tasks as a file loads, and `runs` then runs them."""
