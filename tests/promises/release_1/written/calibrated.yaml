format_version: 1
extends: "../chips/whole.yaml"
description: "whole, fitted to timings; 8.9% off on 3 rows of shapes held back"
hbm.efficiency: {value: 0.568, origin: fitted}
hbm.latency_ns: {value: 664, origin: fitted}
