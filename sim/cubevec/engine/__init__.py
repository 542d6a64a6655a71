"""Program + chip -> Run."""
