# What mends the scanner gap, with fine-tuning on new labels as the yardstick.
name: mitigate
recommend: true

experiments:
  baseline: {regime: single}
  macenko: {normalisation: macenko}
  vahadane: {normalisation: vahadane}
  reinhard: {normalisation: reinhard}
  robust: {regime: robust}
  adabn: {regime: adabn}
  calibrate: {normalisation: calibrate}
  robust-calibrate: {regime: robust, normalisation: calibrate}
  finetune: {regime: finetune}
