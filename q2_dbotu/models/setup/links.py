"""The links that score tests may add to a model."""

from collections.abc import Collection, Sequence
from itertools import combinations, product

from q2_dbotu.models.constants import MAX_LINKS
from q2_dbotu.models.setup.specification import Specification
from q2_dbotu.models.setup.syntax import Relation, parse_combination
from q2_dbotu.models.setup.variables import Columns, Parameter, Roles, covariates_among


def read_links(texts: Sequence[str], known: Collection[str]) -> list[Relation]:
    """Read links, such as ``y1~~y2`` and ``y1~age``."""
    _limit(len(texts))
    relations = []
    for text in texts:
        combination = parse_combination(text, "The link", known)
        weight, relation = combination.terms[0] if len(combination.terms) == 1 else (0, ())
        if weight != 1 or combination.constant or not isinstance(relation, Relation):
            raise ValueError(f"The link {text!r} must be one parameter, such as y1~~y2 or y1~age.")
        relations.append(relation)
    return relations


def new_covariates(relations: Sequence[Relation], roles: Roles) -> list[Columns]:
    """Return the covariates that links use and the model doesn't."""
    present = [sorted(each) for each in roles.covariates]
    return [each for each in covariates_among(relations, roles.outcomes, roles.latents) if sorted(each) not in present]


def named_links(relations: Sequence[Relation], model: Specification) -> list[Parameter]:
    links: dict[tuple[bool, int, int], Parameter] = {}
    for relation in relations:
        try:
            parameters = model.variables.parameters(relation)
        except ValueError as error:
            raise ValueError(f"A link can't be tested. {error}") from None
        for link in parameters:
            present = model.by_place.get(link.cell.place)
            if present and present.cell.value is None:
                raise ValueError(f"The link {link.name} is already in the model. Test it as a hypothesis instead.")
            links.setdefault(link.cell.place, link)
    _limit(len(links))
    return list(links.values())


def default_links(model: Specification) -> list[Parameter]:
    """Return every residual covariance, covariate effect and cross-loading that the model doesn't mention.

    An interaction is not tried as a predictor of its own parts, or of their causes.
    """
    variables = model.variables
    pairs = [*combinations(variables.outcomes, 2), *combinations(variables.latents, 2)]
    indicators = {each.target for each in model.parameters if each.kind == "loading"}
    relations = [
        *(Relation(first, "~~", second) for first, second in pairs),
        *(
            covariate.effect_on(name)
            for covariate in variables.covariates
            for causes in [model.causes(covariate.columns)]
            for name in variables.modelled
            if name not in causes
        ),
        *(Relation(f, "=~", name) for f, name in product(variables.latents, variables.outcomes) if name in indicators),
    ]
    return [link for each in relations for link in variables.parameters(each) if link.cell.place not in model.by_place]


def _limit(count: int) -> None:
    if count > MAX_LINKS:
        raise ValueError(f"There are {count:,} links to test, and the limit is {MAX_LINKS:,}. Name fewer.")
