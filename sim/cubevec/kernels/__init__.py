"""Case + chip -> Program."""
