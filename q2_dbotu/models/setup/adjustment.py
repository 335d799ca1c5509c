"""Link each latent predictor to the predictors beside it, so that a regression adjusts for it.

Measured covariates may be related in any way. lavaan takes a latent variable as unrelated to them unless the model
says otherwise, and then credits a covariate with part of the latent variable's effect.
"""

from collections.abc import Iterator

from q2_dbotu.models.fit.estimation import unidentified_parameters
from q2_dbotu.models.setup.specification import Specification, specify
from q2_dbotu.models.setup.syntax import ParsedModel, Relation
from q2_dbotu.models.setup.variables import Columns, Variables


def specify_adjusted(model: ParsedModel, variables: Variables) -> tuple[Specification, tuple[str, ...]]:
    """Complete a model, and name the links that it gained. One that would leave it unidentified is not added."""
    specified, added, tried = specify(model, variables), list[Relation](), set[Relation]()
    # A link makes a regression, which can itself have a latent predictor.
    while wanted := [link for link in dict.fromkeys(_missing_links(specified)) if link not in tried]:
        tried.update(wanted)
        all_will_do = _is_identified(specify(model, variables, [*added, *wanted]))
        for link in wanted:
            if all_will_do or _is_identified(specify(model, variables, [*added, link])):
                added.append(link)
        specified = specify(model, variables, added)
    return specified, tuple(link.name for link in added)


def _missing_links(model: Specification) -> Iterator[Relation]:
    """Yield the links that the model doesn't mention. Fixing one at zero mentions it."""
    variables, order = model.variables, model.variables.modelled.index
    mentioned, acting = set[tuple[str, Columns]](), {name: list[Columns]() for name in variables.modelled}
    for each in model.parameters:
        if each.kind == "regression":
            columns = variables.predictors[each.cell.column].columns
            mentioned.add((each.target, columns))
            acting[each.target] += [columns] * (each.cell.value != 0)
    for beside in acting.values():
        modelled = [name for name, *others in beside if not others and name in variables.modelled]
        covariates = [*beside, *(columns for name in modelled for columns in acting[name])]
        for latent in (name for name in modelled if name in variables.latents):
            for first, *others in covariates:
                is_measured = not {first, *others} & set(variables.modelled)
                if is_measured and (latent, (first, *others)) not in mentioned:
                    yield Relation(latent, "~", first, times=tuple((name, "") for name in others))
            for other in modelled:
                link = Relation(min(latent, other, key=order), "~~", max(latent, other, key=order))
                is_joined = other in model.causes([latent]) or latent in model.causes([other])
                if not is_joined and variables.parameters(link)[0].cell.place not in model.by_place:
                    yield link


def _is_identified(model: Specification) -> bool:
    positions = unidentified_parameters(model.structure)
    return positions is not None and not len(positions)
