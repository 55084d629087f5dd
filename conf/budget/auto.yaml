# `quick` on the demo and `paper` otherwise. A value given here replaces theirs.
name: auto
width: null
input_px: null
batch_size: null
epochs: null
learning_rate: null
patience: null
plateau_factor: null
finetune_epochs: null
finetune_learning_rate: null
