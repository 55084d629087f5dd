# Train on one scanner's annotations, against a discriminator that sees all scanners' images.
# Each scanner has batch-norm statistics of its own, in training and afterwards.
defaults:
  - adabn
  - _self_

name: adversarial
training:
  _target_: scanvar_runner.segmentation.regimes.Adversarial
  network_share: 0.25
  discriminator_share: 0.25
  ramp_share: 0.25
  discriminator_rate_share: 0.1
  largest_weight: 0.01  # 0 turns the adversary off
  batches: separate
  pauses: false
