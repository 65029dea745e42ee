"""`emodels ui`: Dagster, MLflow and the review page, started together."""
