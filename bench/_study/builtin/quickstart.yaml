name: quickstart
description: Six learners on three UCI data sets that ship with scikit-learn, with nested tuning.
datasets: [sklearn-iris, sklearn-wine, sklearn-wdbc]
learners: [lda, naiveBayes, rbfsvm, rpart, randomForest, knn]
variants: [none, scale]
metric: error
resampling: {kind: subsample, iterations: 10, test_fraction: 0.2}
