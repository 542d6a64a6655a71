"""Colours that colour-blind readers can tell apart, for plots and pages alike."""

INK, MUTED, GRID = "#1f2328", "#6a737d", "#e3e6ea"

PALETTE = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#56b4e9", "#cc79a7", "#000000", "#b4b4b4")
"""For series; after Okabe and Ito."""

STAGE_COLOURS = ("#344e68", "#9fb3c8", "#102a43", "#627d98", "#d9e2ec")
"""Slates, which no cause or resource has."""

SEQUENTIAL = "viridis"
"""The Matplotlib colour map for ordered values."""

CAUSE_COLOURS = {  # work is blue, waits for memory are warm, idle time is grey
    "useful": "#0b4f9e",
    "padding": "#56b4e9",
    "overhead": "#b3d4ff",
    "wait_hbm": "#d55e00",
    "wait_l2": "#f5b041",
    "wait_link": "#6b2500",
    "wait_on_chip": "#fff3a0",
    "wait_compute": "#2aa583",
    "wait_buffer": "#e3b5c9",
    "wait_core": "#9467d8",
    "launch": "#4d4d4d",
    "tail": "#a8a8a8",
    "unused": "#f4f4f4",
}

RESOURCE_COLOURS = {
    "launch": CAUSE_COLOURS["launch"],
    "sync": CAUSE_COLOURS["wait_core"],
    "cube": CAUSE_COLOURS["useful"],
    "vector": CAUSE_COLOURS["wait_compute"],
    "on_chip": CAUSE_COLOURS["wait_on_chip"],
    "port": CAUSE_COLOURS["padding"],
    "latency": CAUSE_COLOURS["wait_buffer"],
    "l2": CAUSE_COLOURS["wait_l2"],
    "hbm": CAUSE_COLOURS["wait_hbm"],
    "repeated_misses": "#a31b5b",
    "link": CAUSE_COLOURS["wait_link"],
}

ROLE_COLOURS = {
    "cube": PALETTE[0],
    "vector": PALETTE[2],
    "load": PALETTE[3],
    "store": PALETTE[5],
    "move": PALETTE[4],
    "scalar": PALETTE[7],
    "link": CAUSE_COLOURS["wait_link"],
}
