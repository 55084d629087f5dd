# The published pixel sizes, for files that do not give their own.
A: {mpp: 0.460}
B: {mpp: 0.243}
C: {mpp: 0.243}
D: {mpp: 0.262}
