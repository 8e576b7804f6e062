-- Who is statistically tied with the best
SELECT rank, learner, variant, metric, score, score_low, score_high
FROM leaderboard WHERE study = 'quickstart' AND among_best;

-- The best learners within a latency budget, here 1 ms a row when the test rows are predicted together
SELECT rank, learner, variant, metric, score, 1000 * predict_seconds_per_row AS ms_per_row
FROM leaderboard WHERE study = 'quickstart' AND ms_per_row <= 1 ORDER BY rank;

-- Where one learner differs from another
SELECT dataset, learner_a, learner_b, gain, verdict
FROM dataset_tests WHERE study = 'quickstart' AND family = 'basic' ORDER BY corrected_holm_p LIMIT 10;

-- Each learner by every metric
PIVOT (SELECT dataset, learner, variant, metric, value FROM scores WHERE study = 'quickstart')
ON metric USING round(avg(value), 4) ORDER BY dataset, learner;

-- Where pre-processing helps most, in a study with variants
SELECT dataset, learner, variant, reduction, verdict
FROM preprocessing_effects WHERE study = 'quickstart' ORDER BY reduction DESC LIMIT 10;

-- The Pareto front of rank against prediction time
SELECT rank, learner, variant, predict_seconds_per_row FROM leaderboard
WHERE study = 'quickstart' AND predict_seconds_per_row IS NOT NULL
QUALIFY predict_seconds_per_row = min(predict_seconds_per_row) OVER (ORDER BY rank) ORDER BY rank;

-- The hyperparameters that tuning chose
SELECT dataset, learner, variant, params, count(*) AS splits
FROM results WHERE study = 'quickstart' AND evaluations > 0 GROUP BY ALL ORDER BY ALL;

-- Each learner's confusion matrix, for classes
SELECT dataset, learner, variant, truth, predicted, count(*) AS test_rows
FROM predictions WHERE study = 'quickstart' AND truth IS NOT NULL GROUP BY ALL ORDER BY ALL;

-- The rows that most learners get wrong, which may be mislabelled
SELECT dataset, test_row, truth, avg((predicted != truth)::INT) AS share_wrong
FROM predictions WHERE study = 'quickstart' AND truth IS NOT NULL
GROUP BY ALL ORDER BY share_wrong DESC LIMIT 10;

-- The rows with the largest errors, for numbers
SELECT dataset, test_row, true_value, avg(abs(predicted_value - true_value)) AS mae
FROM predictions WHERE study = 'quickstart' AND true_value IS NOT NULL AND learner != 'baseline'
GROUP BY ALL ORDER BY mae DESC LIMIT 10;

-- Failures and CPU time, run by run
SELECT run_id, learner, count(*) FILTER (status != 'ok') AS failures,
       sum(job_cpu_seconds) FILTER (computed_by = run_id) AS cpu_seconds
FROM history WHERE study = 'quickstart' GROUP BY ALL ORDER BY ALL;

-- Which runs have published a model, and why the others have not
SELECT study, run_id, published, learner, reason FROM publications ORDER BY run_id DESC;

-- What became of each column of the data
SELECT dataset, name, kind, role, reason FROM columns WHERE study = 'quickstart';
