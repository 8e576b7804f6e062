from sklearn import metrics


def score_of(record, score_id):
    return record["score_values"][record["score_ids"].index(score_id)]


# scikit-learn's function for each of our metrics of numbers that it has.
OF_NUMBERS = {
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
    "mape": metrics.mean_absolute_percentage_error,
    "rmsle": metrics.root_mean_squared_log_error,
    "poisson_deviance": metrics.mean_poisson_deviance,
}
