"""`task=tiles`: a lab's finished models, audited on matched tiles at full resolution."""
