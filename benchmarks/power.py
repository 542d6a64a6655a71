"""Board power, clock and time of cuBLAS in a loop, against the bundled power.csv.

With --fit, prints the four fitted energy figures instead. They are fitted to the H100 rows alone, at the
measured time and clock, so the H200 rows are a test.
"""

import argparse
import csv

import numpy as np
from measure import print_heading, print_row

import cubevec
from cubevec.hardware.chip_file import load_chip
from cubevec.reading.bundled import WORKLOADS_DIR

with (WORKLOADS_DIR / "measurements" / "power.csv").open() as table:
    ROWS = [
        {key: value if key == "chip" else float(value or 0) for key, value in row.items()}
        for row in csv.DictReader(table)
    ]


def looped(row, **settings):
    shape = {key: int(row[key]) for key in "mnk"}
    return cubevec.run(chip=row["chip"], engine="compiled", l2="warm", **shape, **settings)


def watts_as_measured(row, run, energy):
    """The simulated events at the measured time and clock: a test of the prices alone."""
    clock_share = row["sm_mhz"] / energy.reference_clock_mhz
    time_ps = row["time_us"] * 1e6
    core_pj = energy.cube_pj_per_mac * run.flops / 2 + energy.l2_pj_per_byte * (
        run.l2_read_bytes + run.l2_write_bytes
    )
    core_w = (energy.active_w * clock_share + core_pj / time_ps) * clock_share ** (
        2 * energy.voltage_exponent
    )
    return energy.idle_w + core_w + energy.hbm_pj_per_byte * run.hbm_bytes / time_ps


def fit():
    from scipy.optimize import least_squares

    keys = ("active_w", "cube_pj_per_mac", "hbm_pj_per_byte", "voltage_exponent")
    energy = load_chip("h100-sxm").energy
    runs = [(row, looped(row)) for row in ROWS if row["chip"] == "h100-sxm" and row["m"]]

    def errors(values):
        trial = energy.model_copy(update=dict(zip(keys, values, strict=True)))
        return [watts_as_measured(row, run, trial) / row["watts"] - 1 for row, run in runs]

    for key, value in zip(keys, least_squares(errors, [100, 1, 50, 0.5], bounds=(0, np.inf)).x, strict=True):
        print(f"{key}: {value:.3g}")


def check():
    watts = ("measured W", "sustained", "at the measured time and clock")
    print_heading("chip", "m x n x k", *watts, "measured MHz", "sustained", "measured us", "sustained")
    for row in ROWS:
        energy = load_chip(row["chip"]).energy
        if not row["m"]:
            print(
                f"| {row['chip']} | idle | {row['watts']:.0f} | {energy.idle_w / row['watts'] - 1:+.0%} | | | | | |"
            )
            continue
        run = looped(row, power="sustained")
        cells = [
            row["chip"],
            "x".join(f"{row[key]:.0f}" for key in "mnk"),
            f"{row['watts']:.0f} | {run.mean_power_w / row['watts'] - 1:+.0%}",
            f"{watts_as_measured(row, run, energy) / row['watts'] - 1:+.0%}",
            f"{row['sm_mhz']:.0f} | {run.clock_mhz / row['sm_mhz'] - 1:+.0%}",
            f"{row['time_us']:.1f} | {run.time_us / row['time_us'] - 1:+.0%}",
        ]
        print_row(*cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fit", action="store_true")
    (fit if parser.parse_args().fit else check)()
