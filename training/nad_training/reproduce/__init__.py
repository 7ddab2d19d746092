"""The experiments of the three papers, one module each."""
