"""The report's sections on segmenters."""
