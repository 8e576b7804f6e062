description: Who will leave? From the warehouse to the team's chat and model registry.
datasets:
  - {name: customers, sql: select * from customers, connection: warehouse, target: left}
learners: [logistic, gaussian_nb]
metric: auc
resampling: {kind: cv, folds: 5, stratify: true}
schedule: {assets: [training_table]}
airflow: {owner: risk, tags: [churn]}
fail_on_regression: true
publish: {mlflow: churn}
notify:
  - use: airflow.providers.slack.notifications.slack_webhook.SlackWebhookNotifier
    params: {slack_webhook_conn_id: team}
    when: [alarm, change, failure]
