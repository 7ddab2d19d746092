"""Extra Boosting Forest (Indrasiri et al., 2022): three tree ensembles under a meta-learner."""
