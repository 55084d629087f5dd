# `quick` on the demo and `paper` otherwise. Each task has their values, under `task.budgets`, and
# adds keys of its own. A value given here replaces the preset's.
name: auto
width: null
batch_size: null
epochs: null
learning_rate: null
