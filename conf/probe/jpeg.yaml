# Saved and read as a JPEG of this quality.
name: jpeg
_target_: scanvar_runner.colour.probes.Jpeg
strength: [70, 30, 10]
