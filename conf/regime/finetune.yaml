# From the weights of `single`, train a little more on each other scanner's annotations.
defaults:
  - single
  - _self_

name: finetune
adaptation:
  _target_: scanvar_runner.segmentation.regimes.FineTuning
  augmentation: ${..training.augmentation}
  first_convolutions: 3
  last_convolutions: 3
