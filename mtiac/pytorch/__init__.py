"""The backend of `torch.compile(model, backend="mtiac")`. docs/pytorch.md is its reference."""

from mtiac.pytorch.accounts import FallbackError, FallbackWarning, profile

__all__ = ["FallbackError", "FallbackWarning", "profile"]
