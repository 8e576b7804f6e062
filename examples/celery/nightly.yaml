description: Runs on a Celery worker's cores, or on Slurm if the trigger form says so, and publishes its choice.
datasets: [sklearn-wdbc]
learners: [logistic, gaussian_nb]
metric: auc
resampling: {kind: cv, folds: 5, stratify: true}
publish: {path: nightly.model}
