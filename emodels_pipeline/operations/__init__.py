"""What people do with the pipeline: launching runs, the status, the UI, workers and the demo."""
