def score_of(record, score_id):
    return record["score_values"][record["score_ids"].index(score_id)]
