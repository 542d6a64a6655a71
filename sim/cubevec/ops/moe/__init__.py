"""`moe_route`, `moe_dispatch` and `moe_combine`."""
