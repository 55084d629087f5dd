# Each training's times go to its folder in out/logs/lightning.
_target_: pytorch_lightning.profilers.SimpleProfiler
