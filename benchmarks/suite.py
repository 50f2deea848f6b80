"""Runs the selected measurements, and merges them into the saved report."""

import logging

import torch

from benchmarks import chart, report, results
from benchmarks.cases import CASES, PROBES
from benchmarks.compilation import measure_compilation
from benchmarks.hexagon_table import count_packets
from benchmarks.inference import measure_inference
from benchmarks.options import Options
from benchmarks.probes import measure_probe
from benchmarks.triton_table import measure_triton

log = logging.getLogger(__name__)


@torch.no_grad()
def run(options: Options) -> bool:
    """Returns whether Linstock worked in everything that this run measured."""
    path = options.output / "results.json"
    saved = results.load(path)
    ours: list[results.Outcome] = []

    for name in options.models:
        case = CASES[name]
        log.info("%s", case.title)
        threads = 1 if case.single_thread else options.threads
        torch.set_num_threads(threads)
        if options.compile_time:
            row = measure_compilation(case, options.runtimes, threads)
        else:
            row = measure_inference(case, options.runtimes, threads, options.rounds)
        saved["compilation" if options.compile_time else "inference"][name] = row
        ours.append(row["outcomes"].get("linstock", {}))
        # Saved as it goes, so that an interrupted run loses one row.
        results.save(saved, path)

    torch.set_num_threads(options.threads)
    for name in options.probes:
        log.info("%s", PROBES[name])
        row = saved["probes"][name] = measure_probe(name, options.threads, options.rounds)
        ours += row["outcomes"].values()
        results.save(saved, path)

    if options.triton:
        saved["triton"] = measure_triton(options.threads, options.rounds)
        ours += [
            outcome for row in saved["triton"].values() for outcome in row["outcomes"].values()
        ]
        results.save(saved, path)

    if options.hexagon:
        saved["hexagon"] = count_packets()
        results.save(saved, path)

    if not path.exists():
        log.error("There are no results in %s", options.output)
        return False
    markdown = report.render(saved)
    (options.output / "results.md").write_text(markdown)
    chart.draw(saved["inference"], options.output / "results.png")
    print(f"\n{markdown}")
    log.info("The report is in %s", options.output)
    return not any("failure" in outcome for outcome in ours)
