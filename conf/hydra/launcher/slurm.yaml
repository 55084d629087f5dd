# One GPU per job. A job that is pre-empted or runs out of time is requeued, and resumes.
defaults:
  - submitit_slurm
  - _self_

submitit_folder: ${hydra.sweep.dir}/%j
gres: gpu:1
cpus_per_task: 4
mem_gb: 32
timeout_min: 240
max_num_timeout: 20
additional_parameters:
  requeue: true
