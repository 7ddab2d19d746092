"""The models that the agent runs: how they are trained, validated and adapted to a site."""
