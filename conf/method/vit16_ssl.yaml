# vit16 from a self-supervised encoder: that of encoder=FILE, or one pre-trained here.
defaults:
  - vit16
  - _self_

name: vit16_ssl
start:
  _target_: scanvar_runner.mitosis.methods.SelfSupervision
  hidden_share: 0.5
  checkpoint: ${encoder}
