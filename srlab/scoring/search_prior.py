"""The prior of a search's formulas, or of each part of them."""

from srlab.laws import Catalogue
from srlab.problem.dataset import Dataset
from srlab.problem.problem import Prior
from srlab.scoring.converted import with_conversions
from srlab.scoring.known import with_laws
from srlab.scoring.prior import Estimated


def search_prior(data: Dataset, laws: Catalogue | None) -> Prior:
    """The conversions go around the known laws, so that a formula may match one in kelvin or radians too."""
    return with_conversions(Estimated() if laws is None else with_laws(Estimated(), laws, data.frame), data)
