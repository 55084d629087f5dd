# Adversarial training and mix-up, each beside the same training with its own part turned off.
name: controls
experiments:
  plain: {regime: single}
  adabn: {regime: adabn}
  adversarial: {regime: adversarial}
  adversary-off: {regime: adversarial, regime.training.largest_weight: 0}
  mixup: {regime: mixup}
  mixing-off: {regime: mixup, regime.training.largest_share: 0}
tables:
  means:
    of: summary
    experiments: [plain, adabn, adversarial, adversary-off, mixup, mixing-off]
