name: campaign-ranking
description: Whom to call first. The calls are made up; about one in ten ends in a contract.
metric: pr_auc
datasets: [{path: calls.csv, target: signed, positive: "yes"}]
learners:
  - {name: named, use: named.logistic, input: frame}
  - {name: weighted, use: named.logistic, input: frame, params: {clf__class_weight: {"no": 1, "yes": 10}}}
  - {use: rpart, tuning: {evaluations: 10}}
steps:
  smote: imblearn.over_sampling.SMOTE
variants: [none, smote]
resampling: {kind: time, column: day, folds: 5, gap: 7d}
