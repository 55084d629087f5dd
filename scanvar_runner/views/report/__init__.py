"""`report.html`, and its figures and tables for a manuscript."""
