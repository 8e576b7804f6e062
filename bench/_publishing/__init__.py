"""`publish`: a run's choice is fitted, passes one gate, and takes the place of the model before it."""
