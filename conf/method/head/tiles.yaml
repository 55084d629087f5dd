# On tiles it has no head: its features themselves are compared.
_target_: scanvar_runner.tiles.methods.TileEncoder
