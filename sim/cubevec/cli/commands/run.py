"""`cubevec run`."""

import typer

from cubevec.cli.options import CaseArgument, ChipOption, EngineOption, JsonOption, SetOption, overrides


def command(
    case: CaseArgument = None,
    chip: ChipOption = None,
    set_: SetOption = None,
    engine: EngineOption = "auto",
    json: JsonOption = False,
) -> None:
    """Simulate one case."""
    from cubevec.report.json_text import json_text
    from cubevec.spec.settings import load_job
    from cubevec.studies.simulate import simulate

    result = simulate(load_job(case, overrides(chip, set_)), engine).result
    typer.echo(
        json_text(result.to_dict()) if json else f"{result.time_us:.1f} us. {result.verdict}\n", nl=False
    )
