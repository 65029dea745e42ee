"""What is failing and what has changed, kept in small files so that nobody has to ask Dagster."""
