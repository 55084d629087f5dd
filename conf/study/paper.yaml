# The published protocol. Experiments that name no method use the command's, by default the U-Net.
name: paper
agreement: true  # Table 1, where the cohort has repeated readings
profiles: true  # the data of Figures 2, A.1 and A.2

experiments:
  hct: {method: hct}
  hct-macenko: {method: hct, normalisation: macenko, normalisation.statistics: scan}
  hct-vahadane: {method: hct, normalisation: vahadane, normalisation.statistics: scan}
  hct-reinhard: {method: hct, normalisation: reinhard, normalisation.statistics: scan}
  hac: {method: hac}
  hac-macenko: {method: hac, normalisation: macenko, normalisation.statistics: scan}
  hac-vahadane: {method: hac, normalisation: vahadane, normalisation.statistics: scan}
  hac-reinhard: {method: hac, normalisation: reinhard, normalisation.statistics: scan}
  single: {regime: single}
  pooled: {regime: pooled}
  macenko: {normalisation: macenko, normalisation.statistics: scan}
  vahadane: {normalisation: vahadane, normalisation.statistics: scan}
  reinhard: {normalisation: reinhard, normalisation.statistics: scan}
  finetune: {regime: finetune}
  adversarial: {regime: adversarial_paper}
  mixup: {regime: mixup_paper}

tables:
  table-2:
    of: summary
    best_source: true
    experiments: [hct, hac, hct-macenko, hac-macenko, hct-vahadane, hac-vahadane, hct-reinhard, hac-reinhard]
  table-3: {of: summary, experiments: [single, pooled]}
  table-4: {of: summary, experiments: [macenko, vahadane, reinhard]}
  table-5: {of: summary, experiments: [finetune]}
  table-6: {of: summary, experiments: [adversarial]}
  table-7: {of: summary, experiments: [mixup]}
  table-A.1: {of: posthoc, experiments: [single, pooled, macenko, finetune, hct, hac, hct-macenko, hac-macenko]}
  table-A.2: {of: posthoc, experiments: [vahadane]}
  table-A.3: {of: posthoc, experiments: [reinhard]}
  table-A.4: {of: posthoc, experiments: [hct-vahadane, hac-vahadane, hct-reinhard, hac-reinhard]}
  table-A.5: {of: posthoc, experiments: [adversarial]}
