"""The stages of a run, which the DAG, the command line and the Python API all call."""
