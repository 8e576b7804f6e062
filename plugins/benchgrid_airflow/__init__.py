"""Everything in benchgrid that knows Airflow. Only `bundle.StudiesBundle` is public."""
