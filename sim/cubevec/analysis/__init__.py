"""Run -> utilisation, stalls, critical path, roofline and energy."""
