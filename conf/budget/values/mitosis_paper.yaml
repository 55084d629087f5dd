# ViT-Tiny. The note gives no schedule, so the rest is ours.
name: paper
width: 192
depth: 12
heads: 3
batch_size: 128
epochs: 50
pretrain_epochs: 100
learning_rate: 3.0e-4
weight_decay: 0.05
