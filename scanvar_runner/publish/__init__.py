"""Views of a study folder: terminal, CSV and MLflow."""
