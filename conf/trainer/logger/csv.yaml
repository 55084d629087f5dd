# Each training gets a folder of its own in out/logs/lightning.
_target_: pytorch_lightning.loggers.CSVLogger
save_dir: ${out}/logs
name: lightning
