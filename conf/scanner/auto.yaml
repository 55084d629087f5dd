# Whichever scanners the cohort names, read with no special settings.
{}
