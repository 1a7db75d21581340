"""The kernel language: the names and meaning of `triton.language`."""

from mtiac.language.dtypes import *
from mtiac.language.functions import constexpr
