# @package _global_
defaults:
  - override /method: vit8

task:
  name: mitosis
  budgets:
    quick:
      width: 48
      depth: 2
      heads: 3
      batch_size: 32
      epochs: 14
      pretrain_epochs: 10
      learning_rate: 2.0e-3
      weight_decay: 0.05
    paper:  # ViT-Tiny. The note gives no schedule, so the rest is ours
      width: 192
      depth: 12
      heads: 3
      batch_size: 128
      epochs: 50
      pretrain_epochs: 100
      learning_rate: 3.0e-4
      weight_decay: 0.05

budget:
  depth: null
  heads: null
  pretrain_epochs: null
  weight_decay: null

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
