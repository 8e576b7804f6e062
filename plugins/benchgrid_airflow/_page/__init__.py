"""The results page at /benchgrid/, which Airflow's API server serves."""
