# A small network, and higher rates to make up for the few steps.
name: quick
width: 8
input_px: 96
patches: null
batch_size: 4
epochs: 60
learning_rate: 5.0e-3
patience: 15
plateau_factor: 0.1
finetune_epochs: 12
finetune_learning_rate: 1.0e-3
