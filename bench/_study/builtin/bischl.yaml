name: bischl
description: >-
  Bischl, Schiffner and Weihs, Benchmarking Classification Algorithms on High-Performance Computing
  Clusters: eight learners with eight kinds of pre-processing, under nested tuning. It has 35 of the
  paper's 36 data sets, because CoronaryHeartSurgery has no public source. If you have that file, add
  it in a study that says "extends: bischl".
datasets:
  - balance-scale
  - blood-transfusion
  - breast-cancer
  - breast-cancer-uci
  - breast-tissue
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
  - phoneme
  - pima-indians-diabetes
  - saheart
  - segment
  - shuttle
  - sonar
  - spambase
  - spect
  - spectf
  - splice
  - tic-tac-toe
  - vehicle
  - vertebral-column
  - waveform5000
learners: [rbfsvm, lda, multinom, naiveBayes, nnet, qda, randomForest, rpart]
variants: all
metric: error
resampling: {kind: subsample, iterations: 30, test_fraction: 0.2}
tuning: {tuner: kriging, folds: 3, initial_per_parameter: 10, steps_per_parameter: 40}
