"""`bidwell reproduce`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bidwell.cli.common import AsJson, Cores, make_folder, print_json, progress_bar
from bidwell.problem.errors import InputError, check_count


def reproduce(
    experiments: Annotated[
        list[str] | None,
        Argument(
            metavar="[EXPERIMENT]...",
            help="l2fob-first-price, l2fob-bandit, l2fob-sensitivity, l2fob-variants, "
            "l2fob-subcampaigns, cold or rates.",
            show_default="all",
        ),
    ] = None,
    out: Annotated[
        Path, Option(metavar="DIR", help="For the report, which keeps earlier experiments.")
    ] = Path("reproduction"),
    seeds: Annotated[
        int | None, Option(metavar="N", help="Runs of each strategy.", show_default="20 or more")
    ] = None,
    ltr: Annotated[
        Path | None,
        Option(metavar="PATH", help="MSLR or LETOR files for the bandit.", show_default="simulated"),
    ] = None,
    workers: Cores = None,
    as_json: AsJson = False,
) -> None:
    """Run the papers' experiments, and check their claims."""
    from bidwell.experiments.findings import Options
    from bidwell.experiments.reproduce import Reproduction, choose_experiments, document
    from bidwell.report.reproduction import print_findings, save_findings, write_report

    chosen = choose_experiments(experiments or [])
    if seeds is not None:
        check_count("--seeds", seeds, low=2)
    if ltr is not None and not ltr.exists():
        raise InputError(f"--ltr: there is no file or folder {ltr}")
    make_folder(out)

    found = []
    for number, experiment in enumerate(chosen, 1):
        print(f"Running {experiment.name} ({number} of {len(chosen)})", file=sys.stderr)
        with redirect_stdout(sys.stderr), progress_bar(experiment.name) as progress:
            options = Options(seeds=seeds, ltr=ltr, workers=workers, progress=progress)
            findings = experiment.run(options)
        found.append(Reproduction.of(experiment, options, findings))
        save_findings(found[-1], findings, out)
        report = write_report(out)  # After each one, so that an interruption loses little.
        if not as_json:
            print_findings(found[-1])
    if as_json:
        print_json(document(found))
    print(f"Wrote {report}, and the numbers beside it as CSV", file=sys.stderr)


COMMANDS = [reproduce]
