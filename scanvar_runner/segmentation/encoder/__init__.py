"""`method=encoder`: a light head on the stored features of a frozen encoder."""
