"""The methods that a job is made of: learners, steps, tuners and metrics, one file each."""
