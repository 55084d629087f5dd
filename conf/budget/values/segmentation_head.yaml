name: head
width: 64
input_px: 384
patches: null
batch_size: 4
epochs: 100
learning_rate: 1.0e-2
# A head's rate falls along a cosine, so it uses neither of these two.
patience: 10
plateau_factor: 0.1
finetune_epochs: 25
finetune_learning_rate: 3.0e-3
