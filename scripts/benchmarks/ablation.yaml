# What the mitigations' settings are worth. Read only validation.csv when choosing among them.
name: ablation
recommend: true
experiments:
  baseline: {regime: single}
  robust: {regime: robust}
  glass-only: {regime: robust, regime.training.density_scale: [1.0, 1.0]}
  densities-only: {regime: robust, regime.standardised: false}
  never-emptied: {regime: robust, regime.training.emptied_share: 0.0}
  often-emptied: {regime: robust, regime.training.emptied_share: 0.15}
  calibrate: {normalisation: calibrate}
  calibrate-affine: {normalisation: calibrate, normalisation.tone_curve: false}
  calibrate-1: {normalisation: calibrate, normalisation.most_slides: 1}
  calibrate-2: {normalisation: calibrate, normalisation.most_slides: 2}
  calibrate-5: {normalisation: calibrate, normalisation.most_slides: 5}
