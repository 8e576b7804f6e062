name: sethia
description: >-
  Sethia (2018), Time Dependent Analysis of Machine Learning Algorithms: ten untuned learners on ten
  data sets, one split each, judged by their scores per unit of time.
datasets: [adult, abalone, breast, bank, car, cover-type, human-activity-recognition, iris, poker, wine]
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
metric: error
resampling: {kind: subsample, iterations: 1, test_fraction: 0.2}
job_timeout: 2h
