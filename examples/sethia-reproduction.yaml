name: sethia-reproduction
description: The study sethia with Poker's training file alone, and ten minutes for a job.
datasets: [adult, abalone, breast, bank, car, cover-type, human-activity-recognition, iris, poker-train, wine]
learners:
  - gaussian_nb
  - lda_svd
  - adaboost
  - gradient_boosting
  - random_forest_10
  - logistic
  - knn
  - decision_tree
  - extra_trees
  - linear_svm
resampling: {kind: subsample, iterations: 1, test_fraction: 0.2}
job_timeout: 10m
