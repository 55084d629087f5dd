"""Views of a study folder: terminal, CSV, report and MLflow. They draw what a task declares."""
