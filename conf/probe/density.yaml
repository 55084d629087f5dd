# Optical density, against the glass, times this. Real scanners differ by up to 2.5.
name: density
_target_: scanvar_runner.colour.probes.Density
strength: [0.4, 0.7, 1.4, 2.5]
