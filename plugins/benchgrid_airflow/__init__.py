"""Everything in benchgrid that knows Airflow."""
