"""The operator's settings, from a YAML file with flags on top."""

from nad_agent.config.schema import Config

__all__ = ["Config"]
