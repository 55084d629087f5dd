# Every default remedy that scanners with no slides in common allow, and one fit to each scan.
name: false_nodes
experiments:
  plain: {regime: single}
  macenko: {normalisation: macenko}
  vahadane: {normalisation: vahadane}
  reinhard: {normalisation: reinhard}
  robust: {regime: robust}
  adabn: {regime: adabn}
  adversarial: {regime: adversarial}
  mixup: {regime: mixup}
  finetune: {regime: finetune}
  reinhard-by-scan: {normalisation: reinhard, normalisation.statistics: scan}
tables:
  means:
    of: summary
    experiments:
      [plain, macenko, vahadane, reinhard, robust, adabn, adversarial, mixup, finetune, reinhard-by-scan]
