# One colour map per scanner pair, fitted on slides that both have scanned. Needs no labels.
name: calibrate
_target_: scanvar_runner.colour.normalisers.Calibration
tone_curve: true
most_slides: 20
sample_px: 4000  # from each slide
