# A new method against LightGBM and 72 published methods, on five of TabArena's tables. See README.md.
name: paper
datasets:
  - {path: "${TABARENA}/tables/diabetes.csv.gz", splits: "${TABARENA}/splits/diabetes.csv.gz",
     target: TestedPositiveForDiabetes, citation: "Smith and others (1988), Pima Indians Diabetes", licence: CC0}
  - {path: "${TABARENA}/tables/credit-g.csv.gz", splits: "${TABARENA}/splits/credit-g.csv.gz",
     target: good_or_bad_customer, citation: "Hofmann (1994), Statlog German Credit Data", licence: CC BY 4.0}
  - {path: "${TABARENA}/tables/maternal_health_risk.csv.gz", splits: "${TABARENA}/splits/maternal_health_risk.csv.gz",
     target: RiskLevel, citation: "Ahmed and others (2020), Maternal Health Risk", licence: CC BY 4.0}
  - {path: "${TABARENA}/tables/airfoil_self_noise.csv.gz", splits: "${TABARENA}/splits/airfoil_self_noise.csv.gz",
     target: scaled-sound-pressure, citation: "Brooks, Pope and Marcolini (1989), Airfoil Self-Noise", licence: CC BY 4.0}
  - {path: "${TABARENA}/tables/concrete_compressive_strength.csv.gz",
     splits: "${TABARENA}/splits/concrete_compressive_strength.csv.gz",
     target: ConcreteCompressiveStrength, citation: "Yeh (1998), Concrete Compressive Strength", licence: CC BY 4.0}
metric: {binary: auc, multiclass: log_loss, regression: rmse}
learners:
  - name: rff
    use: {classification: rff.Classifier, regression: rff.Regressor}
    tune:
      gamma: {low: 0.01, high: 10, log: true}
      penalty: {low: 0.0001, high: 10, log: true}
    forms: [default, tuned, ensembled]
  - {use: lightgbm, forms: [default, tuned, ensembled]}
tuning: {tuner: random, evaluations: 15}
seeds: 2
external_scores:
  path: ${TABARENA}/published.csv
  score: error
  iteration: 0
  citation: "Erickson and others (2025), TabArena: A Living Benchmark for Machine Learning on Tabular Data"
