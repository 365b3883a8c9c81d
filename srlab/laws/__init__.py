"""Known laws: named curves with named constants, as data."""

from srlab.laws.catalogue import Catalogue
from srlab.laws.law import Law

__all__ = ["Catalogue", "Law"]
