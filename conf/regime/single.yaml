# Train on each scanner, and score on all.
name: single
standardised: false
training:
  _target_: scanvar_runner.segmentation.regimes.Supervised
  augmentation:
    flips: true
    stain_scale: [0.5, 2.0]
    brightness_scale: [0.75, 1.25]
    brightness_shift: 15
