# The paper's form: images are redrawn from two stains, and only the stains' hues are mixed.
defaults:
  - mixup
  - _self_

training:
  mixes: stains
