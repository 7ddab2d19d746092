"""The three detectors: EBF and AE2 on snapshots, Wigner-SVD on handshake series."""
