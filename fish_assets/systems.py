"""The systems, and which of their assets a project has."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal

from fish_assets.effort.assets import trials as effort_trials
from fish_assets.effort.assets.forecast import effort_forecast
from fish_assets.effort.assets.rasters import effort_csquares, effort_maps, effort_rasters
from fish_assets.effort.assets.results import effort_results, effort_unmasked
from fish_assets.engine.asset import Asset, with_upstream
from fish_assets.errors import UserError
from fish_assets.gear.assets import models as gear
from fish_assets.gear.assets.results import gear_results
from fish_assets.grounds.assets.results import grounds_results, grounds_unmasked
from fish_assets.grounds.forecasters import BASELINES
from fish_assets.grounds.nowcasts import NOWCASTS
from fish_assets.habitat.assets import habitat_results, habitat_unmasked
from fish_assets.monitoring.assets.cases import vessel_cases
from fish_assets.overview.assets import report_asset
from fish_assets.project import Project
from fish_assets.settings import suggest
from fish_assets.voyages.assets.results import voyages_results
from fish_assets.weight.assets.results import weight_results
from fish_assets.weight.comparison import MODELS


@dataclass(frozen=True)
class System:
    ends: Sequence[Asset]
    """The assets that it ends in. A project has the system when it has the first of them."""
    sections: Mapping[str, Asset]
    """Its sections of the report, each with the asset that it shows."""
    schedule: Literal["daily", "monthly"]
    models: Collection[str] = ()
    """What its `models` may name, besides "auto" and "all". `auto` and the baselines run whether named or not."""

    def is_in(self, project: Project) -> bool:
        return self.ends[0].when(project)


SYSTEMS = {
    "grounds": System(
        [grounds_results, grounds_unmasked], {"grounds": grounds_results}, "monthly", (*NOWCASTS, *BASELINES)
    ),
    "habitat": System([habitat_results, habitat_unmasked], {"habitat": habitat_results}, "monthly"),
    "voyages": System(
        [voyages_results, effort_maps, effort_rasters, effort_csquares, vessel_cases],
        {"voyages": voyages_results},
        "daily",
    ),
    "gear": System([gear_results, vessel_cases], {"gear": gear_results}, "daily", gear.MODEL_NAMES),
    "effort": System(
        [effort_rasters, effort_maps, effort_forecast, effort_results, effort_unmasked, effort_csquares],
        {"effort": effort_maps, "effort_forecast": effort_results},
        "daily",
        effort_trials.TRIALS,
    ),
    "weight": System([weight_results], {"weight": weight_results}, "monthly", MODELS),
}
_EXTRAS = {"naive_bayes": "skops", "var": "statsmodels", "arima": "statsmodels", "vgg16": "safetensors"}
_SECTIONS = {name: results for system in SYSTEMS.values() for name, results in system.sections.items()}
REPORT = report_asset(_SECTIONS, lambda project: assets_for(project))


def _with_models(project: Project) -> dict[str, Collection[str]]:
    """The project's tables that have a key `models`, each with what that may name."""
    return {name: system.models for name, system in SYSTEMS.items() if system.models and getattr(project, name)}


def assets_for(project: Project, systems: Sequence[str] = ()) -> list[Asset]:
    """The assets of the named systems, or of all that the project has, each after its inputs."""
    for name, known in _with_models(project).items():
        _refuse_unknown_models(getattr(project, name).models, known)
    for name in systems:
        if name not in SYSTEMS:
            raise UserError(f"There is no system '{name}'. {suggest(name, list(SYSTEMS))}")
        if not SYSTEMS[name].is_in(project):
            raise UserError(f"The project does not set up {name}. `fish-assets init` shows the tables it needs.")
    assets = with_upstream((one for name in systems or SYSTEMS for one in SYSTEMS[name].ends), project)
    if not assets:
        raise UserError(f"The project sets up no system. Add a table for one of: {', '.join(SYSTEMS)}.")
    if project.checks:
        _refuse_misplaced_checks(project)
    return [*assets, REPORT]


def by_system(project: Project, systems: Sequence[str] = ()) -> dict[str, list[Asset]]:
    """What each system's sections of the report need, in the order in which a run makes it."""
    order, found = assets_for(project, systems), {}
    for name in systems or SYSTEMS:
        if SYSTEMS[name].is_in(project):
            own = with_upstream(SYSTEMS[name].sections.values(), project)
            found[name] = [one for one in order if one in own]
    return found


def refuse_missing_extras(project: Project, systems: Sequence[str] = ()) -> None:
    for system, known in _with_models(project).items():
        models = getattr(project, system).models if not systems or system in systems else ()
        for model in known if "all" in models else models:
            if model in _EXTRAS and not find_spec(_EXTRAS[model]):
                raise UserError(
                    f'The model {model} needs {_EXTRAS[model]}. Install it with: pip install ".[comparisons]"'
                )


def _refuse_misplaced_checks(project: Project) -> None:
    ends = [one for system in SYSTEMS.values() for one in system.ends]
    schemas = {one.name: one.schema for one in (*with_upstream(ends, project), REPORT)}
    for check in project.checks:
        if check.asset not in schemas:
            raise UserError(f"[[checks]]: there is no asset '{check.asset}'. {suggest(check.asset, list(schemas))}")
        known = list(schemas[check.asset].dtypes)
        column = check.arguments.get("column", known[0])
        if column not in (*known, "time", "lat", "lon"):  # a cube's axes are columns too
            raise UserError(f"[[checks]]: {check.asset} has no column '{column}'. {suggest(str(column), known)}")


def _refuse_unknown_models(models: Sequence[str], known: Collection[str]) -> None:
    for name in models:
        if name not in (choices := list(dict.fromkeys([*known, "auto", "all"]))):
            raise UserError(f"There is no model '{name}'. {suggest(name, choices)}")


def with_models(project: Project, models: Sequence[str]) -> Project:
    """The project with each system's share of these models, in place of those that its file names."""
    present = _with_models(project)
    _refuse_unknown_models(models, [name for known in present.values() for name in known])
    shares = {system: tuple(name for name in models if name in (*known, "all")) for system, known in present.items()}
    return project.model_copy(
        update={
            system: getattr(project, system).model_copy(update={"models": share}) for system, share in shares.items()
        }
    )
