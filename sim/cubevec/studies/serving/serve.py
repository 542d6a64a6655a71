"""From what a user states to a deployment's result."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from cubevec.errors import InputError
from cubevec.graph.model.description import Model
from cubevec.graph.model.engine_rules import refusal_warnings
from cubevec.hardware.software import Server, load_server
from cubevec.importers.models.load import load_model
from cubevec.ops.settings import Settings, written_chip
from cubevec.reading.schema import parse
from cubevec.runner.runner import Runner
from cubevec.studies.serving.deployment import Deployment, Layout
from cubevec.studies.serving.figures import serving_figures, serving_warnings
from cubevec.studies.serving.planner import ServingPlanner
from cubevec.studies.serving.result import ServeResult, ServingPoint
from cubevec.studies.serving.search import best, search
from cubevec.studies.serving.simulation import ServingSimulation
from cubevec.studies.systems.pricing import Pricing
from cubevec.studies.systems.request import sorted_settings
from cubevec.studies.systems.trust import system_trust

DENSE_KIND, MOE_KIND = "a dense model's time for each token", "an MoE model's time for each token"
_NEVER_MEASURED = {
    "draft_tokens": "drafting",
    "prefill_layout": "two pools",
    "requests_per_s": "a rate of arrivals",
    "requests_file": "a table of requests",
    "prefix_hit_share": "prefix hits",
}


def serve(
    config: str | os.PathLike[str], given: Mapping[str, Any], searches: bool, runner: Runner
) -> ServeResult:
    """With `searches`, the layout and the concurrency are chosen, where they are not stated."""
    stated = sorted_settings(given, Deployment.model_fields, "server")
    deployment = parse(Deployment, stated.own, "")
    if deployment.chips and not searches:
        raise InputError("chips: it bounds a search; add --search, or state the chips as tp x dp x pp")
    server = load_server(deployment.server, stated.software)
    planner = ServingPlanner(
        served_model(config, stated.formats, server), server, Pricing(stated.chip, runner)
    )
    points: list[ServingPoint] = []
    if searches:
        points = search(deployment, planner)
        winner = best(points)
        chosen = {key: getattr(winner, key) for key in (*Layout._fields, "concurrency")}
        deployment = deployment.model_copy(update=chosen | {"chips": None})
    settings = written_chip(stated.chip) | deployment.model_dump(
        mode="json", exclude_unset=True, exclude_none=True
    )
    settings |= stated.formats | {f"server.{key}": value for key, value in stated.software.items()}
    return _result(planner.simulate(deployment), planner, tuple(points), settings)


def served_model(config: str | os.PathLike[str], formats: Settings, server: Server) -> Model:
    """With the server's format for the cache, where that applies."""
    model = load_model(config, formats)
    is_quantised = any(linear.a_dtype.bits <= 8 for linear in model.linears)
    if (
        is_quantised
        and server.quantised_kv_dtype
        and "kv_dtype" not in formats
        and model.kv_dtype == model.dtype
    ):
        return load_model(config, formats | {"kv_dtype": server.quantised_kv_dtype.name})
    return model


def _result(
    run: ServingSimulation, planner: ServingPlanner, points: tuple[ServingPoint, ...], settings: Settings
) -> ServeResult:
    model, layout, figures = planner.model, run.deployment.layout, serving_figures(run)
    unlike = [said for key, said in _NEVER_MEASURED.items() if getattr(run.deployment, key)]
    unlike += (
        ["a pipeline"] if layout.pp > 1 else ["experts across groups"] if layout.groups_in_step > 1 else []
    )
    kind = MOE_KIND if model.experts else DENSE_KIND
    trust = system_trust(kind, run.chip, figures["time_per_output_token_us"], " or ".join(unlike))
    warnings = [
        *serving_warnings(run, figures),
        *refusal_warnings(model, layout.tp, layout.ep),
        *model.warnings,
    ]
    if points and not figures["meets_limits"] and figures["meets_limits"] is not None:
        warnings.insert(0, "No deployment meets the limits. This is the one that is fastest for a user.")
    return ServeResult(
        **figures,
        model=model.name,
        chip=run.chip.name,
        server=run.server.name,
        time_per_output_token_range_us=trust.range_us,
        validation=trust.sentence,
        points=points,
        simulated_ops=planner.pricing.simulated_ops,
        warnings=tuple(warnings),
        notes=tuple(dict.fromkeys((*run.pool.costs.notes, *_notes(run, model)))),
        settings=settings,
    )


def _notes(run: ServingSimulation, model: Model) -> Iterator[str]:
    yield f"the cache holds {model.kv_dtype.name}; kv_dtype changes that"
    if run.load.concurrency:
        yield "all clients start at once, as in a benchmark, and their first requests count in the means"
    if run.share < 1:
        yield f"one in {round(1 / run.share)} of the groups was simulated, with that share of the load"
    longest = max(each.input_len + each.output_len for each in run.load.requests)
    if model.max_positions and longest > model.max_positions:
        yield f"the {longest:,} tokens exceed the model's {model.max_positions:,} positions"
