# What the mitigations' settings are worth. Read only validation.csv when choosing among them.
name: ablation
recommend: true
experiments:
  baseline: {regime: single}
  robust: {regime: robust}
  robust-mild:
    regime: robust
    regime.training.augmentation.stain_scale: [0.8, 1.25]
  calibrate: {normalisation: calibrate}
  calibrate-affine: {normalisation: calibrate, normalisation.tone_curve: false}
  calibrate-1: {normalisation: calibrate, normalisation.most_slides: 1}
  calibrate-2: {normalisation: calibrate, normalisation.most_slides: 2}
  calibrate-5: {normalisation: calibrate, normalisation.most_slides: 5}
