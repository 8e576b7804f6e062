name: modern
description: >-
  Boosted trees and the elastic net beside the best learners of the two papers, on the catalog's data sets
  of up to 5,000 rows. It needs the extra "boosting". For larger ones, such as adult, bank and cover-type,
  list them in a study that says "extends: modern".
datasets:
  - abalone
  - balance-scale
  - blood-transfusion
  - breast
  - breast-cancer-uci
  - breast-tissue
  - car
  - cmc
  - crabs
  - dermatology
  - german-credit
  - glass2
  - haberman
  - hayes-roth
  - heart-cleveland
  - heart-statlog
  - ionosphere
  - iris
  - king-rook-vs-king-pawn
  - liver-disorders
  - molecular-biology-promoters
  - monks3
  - parkinsons
  - pima-indians-diabetes
  - saheart
  - segment
  - shuttle
  - sklearn-digits
  - sklearn-wdbc
  - sonar
  - spambase
  - spect
  - spectf
  - splice
  - tic-tac-toe
  - vehicle
  - vertebral-column
  - waveform5000
  - wine
learners:
  - lightgbm
  - xgboost
  - catboost
  - hist_gradient_boosting
  - elastic_net
  - {use: rbfsvm, tuning: {evaluations: 30, drop_losers: true}}
  - {use: randomForest, params: {ntree: 500}}
  - baseline
metric: log_loss
resampling: {kind: subsample, iterations: 10, test_fraction: 0.2}
