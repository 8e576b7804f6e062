"""The learner `portfolio`: a weighted mean of diverse models, each bagged over the inner folds."""
