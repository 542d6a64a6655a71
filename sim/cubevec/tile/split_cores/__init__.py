"""The backend for a cube core with vector cores of its own, as on Ascend."""
