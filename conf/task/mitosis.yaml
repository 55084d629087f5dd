# @package _global_
defaults:
  - /loss: null
  - /optimiser: null
  - override /method: vit8
  - override /regime: single
  - override /budget: auto

task:
  name: mitosis
  _target_: scanvar_runner.mitosis.task.Mitosis

domain: tumour  # or scanner. A table of crops has a column for it
held_out: auto  # the lymphoma if there is one, else each; or each; or names
positive: mitotic figure
repeats: 3  # trainings on one split, with the seeds from `seed` on
repeat: all  # which of them to compute now, from 0
test_share: 0.2
cut_px: 128
background_share: 0.5  # crops for each annotation of an image
encoder: null  # a checkpoint for method=vit16_ssl

demo:
  slides: 160
