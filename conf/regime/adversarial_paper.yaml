# The paper's form: all scanners share each batch, and one set of batch-norm statistics.
defaults:
  - adversarial
  - _self_

training:
  largest_weight: 1.0
  batches: mixed
  pauses: true
adaptation: null
