"""What runs on a compute node: one job at a time, a chunk of jobs under supervision."""
